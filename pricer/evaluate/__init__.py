"""What prices would earn: the simulator, replay and their reports."""

"""What a log says about prices."""

"""What the counts say about demand."""

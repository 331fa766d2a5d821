"""Whole shops, simulated."""

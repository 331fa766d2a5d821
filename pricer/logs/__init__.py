"""Reads logs as people really save them."""

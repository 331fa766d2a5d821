"""Pricing with no servers: simulated markets, log replay and reports."""

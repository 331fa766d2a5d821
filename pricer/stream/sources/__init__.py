"""A shop's own topics, which the pricer only reads."""

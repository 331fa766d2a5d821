"""A batch of events in; quotes and state changes out. No I/O and no clock."""

"""Three workers under load and injected faults, then an independent recount from the topics."""

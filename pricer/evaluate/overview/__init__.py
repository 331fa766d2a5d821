"""How a running shop is doing: what `pricer status` and `pricer report` both say."""

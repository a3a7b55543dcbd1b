"""Sound Metrics' ARIS formats."""

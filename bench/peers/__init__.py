"""The stock alternatives that aris-edge is measured against."""

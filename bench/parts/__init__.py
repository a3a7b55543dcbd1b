"""`aris-edge bench`: the command, the parts that it measures, and its tables and page."""

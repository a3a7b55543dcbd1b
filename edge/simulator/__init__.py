"""A simulated ARIS over a simulated seabed, with the truth known."""

"""Plumbing that knows nothing of sonar."""

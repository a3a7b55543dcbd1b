"""Scoring proposers, denoisers and registration against labels."""

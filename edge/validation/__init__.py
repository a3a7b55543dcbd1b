"""Judging a model's lower precisions and built engines by their task, so that no wrong one is used."""

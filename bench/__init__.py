"""Measuring latency and accuracy."""

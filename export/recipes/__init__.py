"""Recipes that train the bundled models. They need the `train` extra, and are not installed."""

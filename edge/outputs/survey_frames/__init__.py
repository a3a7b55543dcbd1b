"""A finished survey's frames: where each lies on the map, which saw a place, and reading them again."""

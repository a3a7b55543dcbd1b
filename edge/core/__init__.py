"""The types that every layer shares: frames, poses, rasters, results and settings."""

"""The pipeline's stages, in order: denoise, fan, propose, track, mosaic, contacts."""

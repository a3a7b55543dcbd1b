"""Speckle for sketches, of any grain. On a scale of decibels it adds to the clean image."""

import cv2
import numpy as np

Grain = tuple[tuple[float, float], tuple[float, float]]  # the least and the most blur, in columns and rows


def speckle_sheet(
    rng: np.random.Generator, shape: tuple[int, ...], grain: Grain, most_looks: float = 4
) -> np.ndarray:
    """It has a mean of 0 and a standard deviation of 1. More looks make it less skewed."""
    noise = np.log(rng.standard_gamma(rng.uniform(1, most_looks), shape, np.float32) + 1e-3)
    across, along = np.exp(rng.uniform(*np.log(grain)))
    noise = cv2.GaussianBlur(noise, (0, 0), sigmaX=across, sigmaY=along)
    return (noise - noise.mean()) / noise.std()

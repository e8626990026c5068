"""The harmonic model solved as the paper writes it: the reference for the fast form's tests and timing."""

import numpy as np
from scipy.linalg import solve


def hann_bases(samples: int) -> np.ndarray:
    """Samples x 4: Hann windows two thirds of the frame long, centred on 0, 1/3, 2/3 and 1 of it."""
    offset = np.arange(samples)[:, None] - np.arange(4) * samples / 3
    return np.where(np.abs(offset) < samples / 3, np.cos(1.5 * np.pi * offset / samples) ** 2, 0.0)


def dense_fit(frame: np.ndarray, period: int, psi: np.ndarray, ridge: float):
    """b = (A'A + ridge I)^-1 A'y, with every harmonic under half the rate.

    Returns the fitted signal, a0, and alpha and beta as bases x harmonics.
    """
    angle = 2 * np.pi / period * np.outer(np.arange(len(frame)), np.arange(1, (period + 1) // 2))
    waves = [(psi[:, :, None] * wave(angle)[:, None]).reshape(len(frame), -1) for wave in (np.cos, np.sin)]
    design = np.hstack([np.ones((len(frame), 1)), *waves])
    weights = solve(design.T @ design + ridge * np.eye(design.shape[1]), design.T @ frame, assume_a="pos")
    alpha, beta = weights[1:].reshape(2, psi.shape[1], -1)
    return design @ weights, weights[0], alpha, beta

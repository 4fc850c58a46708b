"""Soft decisions under Gaussian noise: likelihoods, bit LLRs and the rate that they support."""

from collections.abc import Callable

import numpy as np
import scipy.ndimage
import scipy.optimize
import scipy.spatial

from jaxchan.dsp.constellations import label_bits

_BLOCK = 1 << 18  # distances held at once


def minimum_distance(points: np.ndarray) -> float:
    """Between the two nearest points."""
    plane = np.column_stack([points.real, points.imag])
    return float(scipy.spatial.KDTree(plane).query(plane, k=2)[0][:, 1].min())


def bit_llrs(values: np.ndarray, points: np.ndarray, noise_power: float) -> np.ndarray:
    """`ln P(bit = 0) / P(bit = 1)` as `[values, bits]`, the most significant bit first.

    `noise_power` is the mean squared error of a value. Magnitudes stop near 70.

    >>> bit_llrs(np.array([0.5]), np.array([1.0, -1.0]), noise_power=0.25).round(3)
    array([[4.]], dtype=float32)
    """
    ones = label_bits(np.arange(len(points)), len(points)).astype(np.float32)
    sharpness = (1 if np.iscomplexobj(points) else 0.5) / noise_power
    weights = sharpness * np.stack([2 * points.real, 2 * points.imag, -(np.abs(points) ** 2)])
    llrs = np.empty((len(values), ones.shape[1]), np.float32)
    step = _BLOCK // len(points)
    for first in range(0, len(values), step):
        block = values[first : first + step]
        logs = weights.T @ np.stack([block.real, block.imag, np.ones(len(block))])
        odds = np.exp(np.maximum(logs - logs.max(axis=0), -75).astype(np.float32)).T
        llrs[first : first + step] = np.log(odds @ (1 - ones)) - np.log(odds @ ones)
    return llrs


def blind_noise_power(values: np.ndarray, points: np.ndarray) -> float:
    """The noise power under which the values are likeliest, with their symbols unknown."""
    values = values[:: -(-len(values) * len(points) // _BLOCK)]
    distances = np.abs(values[:, None] - points) ** 2
    nearest = distances.min(axis=1)
    beyond = distances - nearest[:, None]
    half = 1 if np.iscomplexobj(points) else 0.5

    def cost(log_power: float) -> float:
        sharpness = half / np.exp(log_power)
        others = np.log(np.exp(-np.minimum(sharpness * beyond, 50)).sum(axis=1)).mean()
        return half * log_power + sharpness * nearest.mean() - others

    best = scipy.optimize.minimize_scalar(cost, bounds=(-20, 1), options={"xatol": 0.01})
    return float(np.exp(best.x))


def gmi(llrs: np.ndarray, bits: np.ndarray) -> float:
    """Generalised mutual information in bits a symbol: the rate of an ideal bit-wise decoder.

    As its definition asks, it is the maximum over a common scale of the LLRs `[symbols, bits]`.
    """
    wrongness = np.where(bits, llrs, -llrs)

    def loss(scale: float) -> float:
        scaled = np.float32(scale) * wrongness
        nats = np.maximum(scaled, 0) + np.log1p(np.exp(-np.minimum(np.abs(scaled), 50)))
        return float(nats.mean(dtype=float) / np.log(2))

    best = scipy.optimize.minimize_scalar(loss, bounds=(0, 4), options={"xatol": 0.01})
    return llrs.shape[1] * max(1 - float(best.fun), 0.0)


def log_density(points: np.ndarray, deviation: float) -> Callable[[np.ndarray], np.ndarray]:
    """The log-likelihood, up to a constant, of values whose symbols are unknown.

    `deviation` is that of I or Q alone. The density is tabulated, and levels off far from every
    point so that outliers have no pull.
    """
    edge = np.abs(points).max() + 5 * deviation
    step = max(deviation / 3, edge / 512)
    grid = np.arange(-edge, edge + step, step)
    i, q = (
        np.exp(-0.5 * ((grid[:, None] - x) / deviation) ** 2) for x in (points.real, points.imag)
    )
    table = np.log(i @ q.T + 1e-5)

    def evaluate(values: np.ndarray) -> np.ndarray:
        if np.isrealobj(points):
            return np.interp(values.real, grid, table[:, np.abs(grid).argmin()])
        places = (np.stack([values.real, values.imag]) + edge) / step
        return scipy.ndimage.map_coordinates(table, places, order=1, mode="nearest")

    return evaluate

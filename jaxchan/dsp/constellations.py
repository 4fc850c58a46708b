"""Constellations as arrays of points, indexed by label, with unit mean power."""

import csv
import re
from importlib import resources

import numpy as np
from numpy.typing import ArrayLike

from jaxchan.errors import InputError

APSK64_RADII = {
    "8+16+20+20": (1, 2.2, 3.6, 5.2),
    "4+12+20+28": (1, 2.4, 4.3, 7.0),
    "16+16+16+16": (1, 1.88, 2.72, 3.95),
}
"""DVB-S2X's three layouts, by points a ring, with the radii of code rates 7/9, 132/180, 128/180."""

MAX_POINTS = 4096
_BLOCK = 1 << 18  # distances held at once by `decide`


def constellation(name: str) -> np.ndarray:
    """The points of pamN (real), qamN, apsk64 or an APSK layout such as apsk64-4+12+20+28.

    >>> constellation("pam4") * 5**0.5
    array([-3., -1.,  3.,  1.])
    """
    if match := re.fullmatch(r"(pam|qam)(\d{1,9})", name.lower()):
        return (pam if match[1] == "pam" else qam)(int(match[2]))
    if match := re.fullmatch(r"apsk64(?:-(.+))?", name.lower()):
        return apsk64(match[1]) if match[1] else apsk64()
    raise InputError(f"Unknown constellation '{name}'. Use pamN, qamN or apsk64.")


def pam(order: int) -> np.ndarray:
    """Gray-labelled real levels."""
    return unit_power(_gray_levels(bits_per_symbol(order)))


def qam(order: int) -> np.ndarray:
    """Gray-labelled square QAM, with I in the upper bits. 8 is a rectangle, 32 and on a cross."""
    bits = bits_per_symbol(order)
    i, q = np.meshgrid(_gray_levels(bits - bits // 2), _gray_levels(bits // 2), indexing="ij")
    if bits % 2 and bits >= 5:
        i, q = _fold_into_cross(i, q)
    return unit_power((i + 1j * q).ravel())


def apsk64(layout: str = "8+16+20+20") -> np.ndarray:
    """DVB-S2X 64-APSK: four rings, with the standard's labels."""
    if layout not in APSK64_RADII:
        raise InputError(f"Unknown 64-APSK layout '{layout}'. Use {', '.join(APSK64_RADII)}.")
    table = resources.files(__package__).joinpath("apsk64.csv").read_text(encoding="utf-8")
    points = np.zeros(64, complex)
    for row in csv.DictReader(table.splitlines()):
        if row["layout"] == layout:
            phase = np.pi * int(row["phase_num"]) / int(row["phase_den"])
            radius = APSK64_RADII[layout][int(row["ring"]) - 1]
            points[int(row["label"])] = radius * np.exp(1j * phase)
    return unit_power(points)


def own_constellation(points: ArrayLike) -> np.ndarray:
    """A user's points in the order of their labels, checked and scaled. Real if they all are."""
    points = np.asarray(points, complex).ravel()
    bits_per_symbol(len(points))
    if not np.isfinite(points).all() or len(np.unique(points)) < len(points):
        raise InputError("A constellation's points must be finite and differ from each other.")
    return unit_power(points if points.imag.any() else points.real)


def unit_power(values: np.ndarray) -> np.ndarray:
    """`values` scaled to a mean power of one."""
    return values / np.sqrt(np.mean(np.abs(values) ** 2))


def bits_per_symbol(order: int) -> int:
    """The bits in a label of a constellation with `order` points."""
    if not 2 <= order <= MAX_POINTS or order & (order - 1):
        raise InputError(
            f"A constellation has 2, 4, 8 and so on to {MAX_POINTS} points, not {order}."
        )
    return order.bit_length() - 1


def label_bits(labels: ArrayLike, order: int) -> np.ndarray:
    """The bits of each label, the most significant first: `[..., bits]`.

    >>> label_bits(6, order=16)
    array([0, 1, 1, 0], dtype=uint8)
    """
    shifts = np.arange(bits_per_symbol(order))[::-1]
    return (np.asarray(labels)[..., None] >> shifts & 1).astype(np.uint8)


def decide(values: ArrayLike, points: np.ndarray) -> np.ndarray:
    """The label of the nearest point to each value. Nothing is scaled or turned first."""
    values = np.asarray(values)
    flat = values.ravel()
    # The nearest point p has the largest Re(v conj(p)) - |p|^2 / 2, which is one product.
    weights = np.stack([points.real, points.imag, -(np.abs(points) ** 2) / 2])
    labels = np.empty(flat.shape, np.int32)
    step = _BLOCK // len(points)
    for first in range(0, len(flat), step):
        block = flat[first : first + step]
        rows = np.stack([block.real, block.imag, np.ones(len(block))], axis=1)
        labels[first : first + step] = (rows @ weights).argmax(axis=1)
    return labels.reshape(values.shape)


def rings(points: np.ndarray) -> np.ndarray:
    """The ring of each point, counted from the centre: 4 in 64-APSK, 9 in 64-QAM."""
    return np.unique(np.abs(points).round(6), return_inverse=True)[1]


def _gray_levels(bits: int) -> np.ndarray:
    place = np.arange(1 << bits)
    levels = np.empty(len(place))
    levels[place ^ place >> 1] = 2 * place - place[-1]
    return levels


def _fold_into_cross(i: np.ndarray, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Move a rectangle's outer columns above and below it, which keeps most neighbours Gray."""
    half = (q.max() + 1) / 2
    outer, corner = np.abs(i) > 3 * half, np.abs(q) > half
    new_i = np.where(corner, np.abs(i) - 2 * half, 4 * half - np.abs(i))
    new_q = np.where(corner, 4 * half - np.abs(q), np.abs(q) + 2 * half)
    return np.where(outer, np.sign(i) * new_i, i), np.where(outer, np.sign(q) * new_q, q)

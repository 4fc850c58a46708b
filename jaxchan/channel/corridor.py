"""A simulated terahertz corridor, from its geometry: the stand-in for the T-GAN paper's data.

Walls, floor, ceiling and ends reflect by the image method, metal pillars along both walls scatter,
and a diffuse tail follows the direct path. Echoes therefore move with the receiver, as no
statistical model's do. The band, the antennas' heights, the distances and the pillars' spacing are
those of the measured corridor. The other figures are plausible choices.
"""

import itertools
from typing import Self

import jax
import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from jaxchan.channel.profiles import Draws
from jaxchan.channel.sounder import Sounder, observe
from jaxchan.settings import Settings

LIGHT_M_PER_S = 299_792_458.0

_BOUNCES = (2, 3, 1)  # The most reflections along, across and up the corridor.
_PERMITTIVITY = np.array([5.3, 6.3, 3.0])  # Concrete ends, glass walls, floor and ceiling.
_ROUGHNESS_M = np.array([70e-6, 10e-6, 300e-6])


class Corridor(Settings):
    """The corridor, with the transmitter near one end and receivers along it."""

    length_m: PositiveFloat = 38.0
    width_m: float = Field(2.6, ge=1)
    height_m: float = Field(3.0, gt=2.5)
    distance_m: tuple[PositiveFloat, PositiveFloat] = (5.1, 31.2)
    """The nearest and the farthest receiver, along the corridor."""
    pillar_spacing_m: float = Field(1.26, ge=0.2)
    pillar_section_dbsm: float = -8.0
    """The median radar cross-section of a pillar."""
    front_to_back_db: float = 12.0
    """Of the transmitter's antenna."""
    diffuse_db: float = -140.0
    """The diffuse power in one nanosecond, extrapolated to a delay of zero."""
    diffuse_decay_s: PositiveFloat = 45e-9

    @model_validator(mode="after")
    def _receivers_inside(self) -> Self:
        if not self.distance_m[0] <= self.distance_m[1] < self.length_m - self.transmitter_m[0]:
            raise ValueError("distance_m must rise, and end over 2 m short of length_m")
        return self

    @property
    def size_m(self) -> np.ndarray:
        """Length, width and height."""
        return np.array([self.length_m, self.width_m, self.height_m])

    @property
    def transmitter_m(self) -> np.ndarray:
        """Along, across and up."""
        return np.array([2.0, 0.45 * self.width_m, 2.5])


def draw_corridor(
    key: jax.Array, n: int, corridor: Corridor, sounder: Sounder, noise_power: float
) -> Draws:
    """The channels at `n` random positions. The diffuse tail is in the responses, not the paths."""
    key, noise_key = jax.random.split(key)
    along, across = np.asarray(jax.random.uniform(key, (2, n)), float)
    along = corridor.transmitter_m[0] + np.interp(along, (0, 1), corridor.distance_m)
    receivers_m = np.stack([along, corridor.width_m * (0.3 + 0.4 * across), np.full(n, 2.0)], -1)
    gains, delays_s = trace(corridor, receivers_m, sounder.carrier_hz)
    distance_m = np.linalg.norm(receivers_m - corridor.transmitter_m, axis=-1)

    tap_s = np.arange(sounder.taps) * sounder.delay_step_s
    tail = np.exp(-tap_s / corridor.diffuse_decay_s) * sounder.delay_step_s / 1e-9
    diffuse = (
        10 ** (corridor.diffuse_db / 10) * tail * (tap_s > distance_m[:, None] / LIGHT_M_PER_S)
    )
    draws = observe(noise_key, gains, delays_s, sounder, diffuse + noise_power)
    return draws._replace(distance_m=distance_m)


def trace(
    corridor: Corridor, receivers_m: np.ndarray, carrier_hz: float
) -> tuple[np.ndarray, np.ndarray]:
    """Complex gains and delays, `[receivers, paths]`, at `receivers_m[receivers, 3]`."""
    wavelength_m = LIGHT_M_PER_S / carrier_hz
    kinds = [kind(corridor, receivers_m, wavelength_m) for kind in (_reflections, _pillars)]
    amplitudes, lengths_m = (np.concatenate(parts, -1) for parts in zip(*kinds, strict=True))
    return amplitudes * np.exp(-2j * np.pi * lengths_m / wavelength_m), lengths_m / LIGHT_M_PER_S


def _reflections(
    corridor: Corridor, receivers_m: np.ndarray, wavelength_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """Friis' law from each image of the transmitter, with Fresnel's and Rayleigh's losses."""
    orders = np.array(list(itertools.product(*(range(-b, b + 1) for b in _BOUNCES))))
    odd = orders % 2
    images_m = (orders + odd) * corridor.size_m + (1 - 2 * odd) * corridor.transmitter_m
    rays_m = receivers_m[:, None] - images_m
    lengths_m = np.linalg.norm(rays_m, axis=-1)
    cosines = np.abs(rays_m) / lengths_m[..., None]
    root = np.sqrt(_PERMITTIVITY - 1 + cosines**2)
    upright = np.array([1, 1, _PERMITTIVITY[2]]) * cosines  # The polarisation is vertical.
    smooth = np.exp(-2 * (2 * np.pi * _ROUGHNESS_M * cosines / wavelength_m) ** 2)
    losses = np.prod(((upright - root) / (upright + root) * smooth) ** np.abs(orders), -1)
    antenna = _antenna(corridor, rays_m[..., 0] * (1 - 2 * odd[:, 0]) / lengths_m)
    return antenna * losses * wavelength_m / (4 * np.pi * lengths_m), lengths_m


def _pillars(
    corridor: Corridor, receivers_m: np.ndarray, wavelength_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """The bistatic radar equation. The pillars differ, and are the same in every simulation."""
    along = np.arange(0.5, corridor.length_m, corridor.pillar_spacing_m)
    places_m = np.array([(x, y, 2.25) for x in along for y in (0, corridor.width_m)])
    sections_db = np.random.default_rng(0).normal(corridor.pillar_section_dbsm, 6, len(places_m))
    rays_m = places_m - corridor.transmitter_m
    out_m = np.linalg.norm(rays_m, axis=-1)
    back_m = np.linalg.norm(receivers_m[:, None] - places_m, axis=-1)
    strength = _antenna(corridor, rays_m[:, 0] / out_m) * 10 ** (sections_db / 20)
    return strength * wavelength_m / ((4 * np.pi) ** 1.5 * out_m * back_m), out_m + back_m


def _antenna(corridor: Corridor, forward_cosine: np.ndarray) -> np.ndarray:
    return 10 ** (-corridor.front_to_back_db * (1 - forward_cosine) / 40)

"""Drawn channels in the form that a link simulator takes."""

import jax
import numpy as np

from jaxchan.channel.profiles import Draws
from jaxchan.dsp.pdp import threshold

_PATH_RANGE_DB, _PATH_MARGIN_DB = 80.0, 9.0


def impulse_responses(key: jax.Array, draws: Draws) -> np.ndarray:
    """Complex taps `[n, taps]` whose power is `draws.pdps`.

    A model of power alone knows no phases, so its taps get independent uniform ones.
    """
    if draws.responses is not None:
        return draws.responses.astype(np.complex64, copy=False)
    phases = 2 * np.pi * np.asarray(jax.random.uniform(key, draws.pdps.shape))
    return (np.sqrt(draws.pdps) * (np.cos(phases) + 1j * np.sin(phases))).astype(np.complex64)


def sionna_paths(
    key: jax.Array, draws: Draws, delay_step_s: float
) -> tuple[np.ndarray, np.ndarray]:
    """Sionna's `a[n, rx, rx antenna, tx, tx antenna, paths, time]` and `tau[n, rx, tx, paths]`.

    Where the model knows no paths, every tap is one, with a gain of zero if it is only noise.
    """
    gains, delays_s = draws.gains, draws.delays_s
    if gains is None or delays_s is None:
        above_noise = threshold(draws.pdps, _PATH_RANGE_DB, _PATH_MARGIN_DB) > 0
        gains = impulse_responses(key, draws) * above_noise
        delays_s = np.broadcast_to(np.arange(gains.shape[1]) * delay_step_s, gains.shape)
    a, tau = gains.astype(np.complex64), delays_s.astype(np.float32)
    return a[:, None, None, None, None, :, None], tau[:, None, None, :]

"""What the search costs in real multiplications."""

import numpy as np

from jaxchan.link.detection.couplings import span
from jaxchan.link.detection.decoding import Detector
from jaxchan.link.detection.messages import SWEEPS
from jaxchan.link.detection.pairs import SOLVER_STEPS


def per_round(detector: Detector, sps: int) -> int:
    """For one symbol in one round, with every filter counted in direct form."""
    model, link = detector.model, detector.link
    channels, parts, lags = model.channels, int(np.count_nonzero(detector.power)), span(sps)
    filters = channels**2 * (model.response + len(link.whitener) // 2)
    curves = 0
    for memory, outputs, units in model.sizes:
        filters += channels * outputs * (memory + 1)
        curves += (1 + channels) * units * (outputs + channels + 2)
    forward = parts * channels * link.pulse.shape[-1] + sps * (filters + curves)
    couplings = parts * lags * sps * (filters + channels * (1 + parts * lags // 2))
    band = parts**2 * (2 * lags - 1)
    sweep = 0 if detector.alphabet is None else 2 * band + 11 * len(detector.alphabet)
    return forward + couplings + SOLVER_STEPS * band + SWEEPS * sweep

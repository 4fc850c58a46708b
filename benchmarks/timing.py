"""How one side of one case is timed. Both sides use this, each in a process of its own."""

import json
import resource
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

Case = Callable[..., tuple[Callable[[], object], int, Callable[[object], float]]]
"""Sets up, and gives the work, how many units it holds, and a figure to check its result by."""

PROFILES, TAPS, DELAY_STEP_S = 10_000, 401, 0.9975e-9
LEVELS, SYMBOLS, BATCH, EPOCHS = 7, 10_240, 64, 10
SAMPLES, TRAINING, MEMORIES = 204_800, 40_960, (15, 5, 3)


def time_case(cases: dict[str, Case]) -> None:
    """Run the case named on the command line, and print its figures as JSON."""
    name, scratch, *options = sys.argv[1:]
    work, units, check = cases[name](Path(scratch), *options)
    seconds = []
    while len(seconds) < 4 or (sum(seconds[1:]) < 2 and len(seconds) < 30):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    warm_s = statistics.median(seconds[1:])
    figures = {
        "s": warm_s / units,
        "compile_s": max(seconds[0] - warm_s, 0),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "check": float(check(result)),
    }
    print(json.dumps(figures))


def mean_delay_spread_ns(pdps):
    """Over the taps within 20 dB of each peak."""
    import numpy as np

    power = np.where(pdps >= pdps.max(1, keepdims=True) / 100, pdps, 0).astype(float)
    power = np.array([np.roll(row, 100 - row.argmax()) for row in power])
    weights, delays = power / power.sum(1, keepdims=True), np.arange(TAPS) * DELAY_STEP_S * 1e9
    return np.sqrt(np.maximum(weights @ delays**2 - (weights @ delays) ** 2, 0)).mean()


def volterra_link():
    """Simulated PAM-4 through a filter, a cubic curve and noise: the samples and the symbols."""
    import numpy as np

    rng = np.random.default_rng(0)
    symbols = rng.choice([-3, -1, 1, 3], SAMPLES) / 5**0.5
    x = np.convolve(symbols, [0.15, 1, 0.3], "same")
    samples = x + 0.06 * x**2 - 0.03 * x**3 + 0.05 * rng.normal(size=SAMPLES)
    return ((samples - samples.mean()) / samples.std()).astype(np.float32), symbols


def payload_nmse_db(values, symbols):
    import numpy as np

    return 10 * np.log10(np.mean((values - symbols)[TRAINING:-64] ** 2))

import numpy as np
import pytest

from jaxchan.dsp.constellations import constellation
from jaxchan.link.equalizers.trials import Verdict, compare, judge

POINTS = constellation("pam4")
RNG = np.random.default_rng(0)
SENT, NOISE = RNG.choice(POINTS, 256), RNG.normal(size=256)
BURST = np.isin(np.arange(256), range(100, 108))


@pytest.mark.parametrize(
    ("error", "points", "verdict"),
    [
        (0.0501 * NOISE, POINTS, Verdict.EQUAL),
        (0.04 * NOISE, POINTS, Verdict.BETTER),
        (0.06 * NOISE, None, Verdict.WORSE),
        (0.05 * NOISE + BURST, None, Verdict.MAYBE_WORSE),
        (0.05 * NOISE * ~BURST, None, Verdict.MAYBE_BETTER),
    ],
)
def test_a_steady_difference_is_clear_and_one_burst_is_not(error, points, verdict):
    other = judge(None, SENT + 0.05 * NOISE, SENT, points)
    assert compare(judge(None, SENT + error, SENT, points), other) is verdict


def test_values_pulled_onto_wrong_points_lose_despite_their_smaller_error():
    honest = judge(None, SENT + 0.4 * np.sign(NOISE), SENT, POINTS)
    pulled = judge(None, np.where(np.arange(256) % 16, SENT, -SENT), SENT, POINTS)
    assert pulled.loss_db < honest.loss_db
    assert compare(pulled, honest) is Verdict.WORSE

"""TR 38.901 against Sionna's, where Sionna is installed."""

import jax
import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from jaxchan.channel.tr38901 import draw_paths, scenario_statistics

CARRIER_HZ, DRAWS = 28e9, 2000


def sionna_paths(scenario):
    phy = pytest.importorskip("sionna.phy")
    import torch
    from sionna.phy.channel import tr38901

    phy.config.seed = 0
    antenna = tr38901.Antenna("single", "V", "omni", CARRIER_HZ)
    place, sight = scenario.split("-")
    options = {"ut_array": antenna, "bs_array": antenna, "direction": "downlink"}
    options |= {"enable_pathloss": False, "enable_shadow_fading": False, "spec_version": "16.1"}
    if place == "inh":
        model, mast_m = tr38901.InH(CARRIER_HZ, **options), 3.0
    else:
        model, mast_m = tr38901.UMi(CARRIER_HZ, "low", **options), 10.0
    still = torch.zeros(DRAWS, 1, 3)
    user, station = still + torch.tensor([20, 0, 1.5]), still + torch.tensor([0, 0, mast_m])
    indoor = torch.full((DRAWS, 1), place == "inh")
    model.set_topology(user, station, still, still, still, indoor, los=sight == "los")
    a, tau = model(1, 1.0)
    return a.numpy().reshape(DRAWS, -1), tau.numpy().reshape(DRAWS, -1)


def statistics(gains, delays_s):
    """lg DS, and the first arrival's power against all the rest in dB."""
    shares, delays_s = np.abs(gains).astype(float) ** 2, np.asarray(delays_s, float)
    shares /= shares.sum(-1, keepdims=True)
    variance = (shares * delays_s**2).sum(-1) - (shares * delays_s).sum(-1) ** 2
    first = (shares * (delays_s == delays_s.min(-1, keepdims=True))).sum(-1)
    return np.log10(variance) / 2, 10 * np.log10(first / (1 - first))


@pytest.mark.parametrize("scenario", ["inh-los", "inh-nlos", "umi-los", "umi-nlos"])
def test_delay_spread_and_k_factor_are_distributed_as_sionnas(scenario):
    theirs = statistics(*sionna_paths(scenario))
    paths = draw_paths(jax.random.key(0), DRAWS, scenario_statistics(scenario, CARRIER_HZ))
    ours = statistics(np.asarray(paths.gains), paths.delays_s)
    lg_ds, k_db = (wasserstein_distance(a, b) for a, b in zip(ours, theirs, strict=True))
    print(f"{scenario}: Wasserstein distance {lg_ds:.3f} in lg DS, {k_db:.2f} dB in K")
    assert lg_ds < 0.04
    assert k_db < 0.5

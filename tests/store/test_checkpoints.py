import chex
import jax
import numpy as np
import optax

from jaxchan.store.checkpoints import load_snapshot, save_snapshot
from jaxchan.training.monitor import Snapshot


def test_the_newest_whole_snapshot_returns_with_its_structure(tmp_path):
    params = {"empty": np.zeros((0, 3), "f"), "kernel": np.complex64([1 + 2j, 3])}
    state = (params, optax.adam(0.1).init(params), np.bool_(True))
    assert load_snapshot(tmp_path, state) is None
    for done in (9, 10):
        snapshot = Snapshot(done, state, {"fit/loss": np.arange(done)})
        save_snapshot(tmp_path, snapshot)
    assert [path.name for path in tmp_path.iterdir()] == ["10"]
    (tmp_path / "11.orbax-checkpoint-tmp").mkdir()
    chex.assert_trees_all_equal(
        load_snapshot(tmp_path, jax.tree.map(np.zeros_like, state)), snapshot
    )

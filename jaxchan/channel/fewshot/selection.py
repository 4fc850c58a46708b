"""Choosing among candidates by cross-validation, without flattering the folds that chose."""

from collections.abc import Sequence

import numpy as np

from jaxchan.channel.profiles import Profiles
from jaxchan.channel.scores import Referee

_TOLERANCES = np.array([0.08, 0.04])  # Of novelty and roughness, as logarithms.
_PENALTY = 2.0


def choose(
    profiles: Profiles,
    folds: Sequence[np.ndarray],
    drawn: Sequence[Sequence[np.ndarray]],
    handicaps: np.ndarray | float = 0.0,
) -> list[int]:
    """The best candidate by all the folds, and then for each fold the best by the others.

    `drawn[fold][candidate]` holds profiles from a fit without that fold. The best has the lowest
    energy distance, as a share of replay's, plus its handicap and a penalty for novelty or
    roughness far from one.
    """
    table = np.stack([_scores(profiles, *pair) for pair in zip(folds, drawn, strict=True)])

    def best(rows: np.ndarray) -> int:
        energy_db, replay_db, *ratios = rows.mean(0).T
        excess = np.abs(np.log(np.maximum(ratios, 1e-3))).T - _TOLERANCES
        misfit = energy_db / np.maximum(replay_db, 1e-3) + _PENALTY * excess.clip(0).sum(1)
        return int(np.argmin(misfit + handicaps))

    return [best(table), *(best(np.delete(table, fold, 0)) for fold in range(len(folds)))]


def _scores(profiles: Profiles, held: np.ndarray, drawn: Sequence[np.ndarray]) -> np.ndarray:
    referee = Referee(profiles.take(~held), profiles.take(held), profiles)
    replay_db = referee.replay().energy_db.mean()
    scores = [referee.drawn(pdps).scores() for pdps in drawn]
    return np.array([[s.energy_db, replay_db, s.novelty, s.roughness] for s in scores])

"""What the generator sees of a few measured rows, and the tasks that it is trained on.

A task is to draw, from a summary of some positions, the rows at other positions. The generator
never sees the rows that it is scored on, so copying would gain it nothing.
"""

from collections.abc import Iterable
from typing import NamedTuple

import jax
import numpy as np
from scipy.ndimage import maximum_filter1d

from jaxchan.channel.fewshot.alignment import Aligned
from jaxchan.channel.fewshot.envelopes import Parts, draw_envelopes, lag_changes, take_apart
from jaxchan.channel.fewshot.environments import draw_environment
from jaxchan.channel.fewshot.levels import to_decibels
from jaxchan.channel.fewshot.shrinkage import band_statistics, bands, blur, local_mean
from jaxchan.channel.folds import by_position

TILE_TAPS, ROWS = 128, 8
"""A task covers so many taps and rows, whatever the grid."""
FEATURES, DETAILS = 45, 17
OVERALL = 6
"""So many features, the last, hold for a whole profile."""
TEXTURE = np.array([26, 31, 33, 34, 35])
"""The features that tell a stretch's scatter, echoes, peaks, roughness and envelope."""

_LAGS = np.array([1, 2, 3, 5, 8])
_UNSEEN, _MOST_SEEN = 32, 64
_SPLITS, _MEASURED_TASKS = 10, 64


class Summary(NamedTuple):
    """Of a few rows, in tiles: `[tiles, TILE_TAPS, ...]`."""

    features: np.ndarray
    """Local statistics, free of the level and the units."""
    details_db: np.ndarray
    """Bands of the rows' mean, of their deep fades and of their echoes, to mend the mean with."""


class Tasks(NamedTuple):
    """Summaries, and what is to be drawn from them. Levels are relative to the shrunk mean."""

    summary: Summary
    envelopes_db: np.ndarray
    """Drawn from those of the summarised rows, `[tiles, TILE_TAPS, ROWS]`."""
    real_db: np.ndarray
    """Rows at other positions, `[tiles, TILE_TAPS, ROWS]`."""
    mean_db: np.ndarray
    """The mean at all the other positions, `[tiles, TILE_TAPS]`."""


def summarise(rows_db: np.ndarray, position: np.ndarray, onset: int, parts: Parts) -> Summary:
    """Describe each tap of aligned rows, which `parts` has taken apart."""
    mean_db, (_, _, weights), fine_db, _ = parts
    n, taps = position.max() + 1, len(mean_db)
    mean, variance = band_statistics(by_position(rows_db, position))
    size_db = weights @ np.abs(fine_db)
    local_db = blur(size_db, 5) + 0.05
    fades_db, echoes_db = (weights @ np.maximum(s * fine_db - local_db, 0) for s in (-1, 1))
    changes_db = lag_changes(fine_db, np.minimum(_LAGS, taps - 1)) + 0.01
    highest_db = maximum_filter1d(fine_db.max(0), 5)
    delay = np.arange(taps) - onset

    squares = np.stack([variance, mean**2])
    chance, power = np.stack([local_mean(squares, reach)[:, :-1] for reach in (0.6, 2)], 1)
    chance += 1e-4
    local = [
        *np.log(0.3 + np.concatenate(power) / np.concatenate(chance)).clip(max=4) / 1.5,
        *np.log(0.03 + n * chance[1]) / 2,
        *np.tanh(mean[:4] / 4),
        *(np.log(0.2 + blur(size_db, width)) - 1 for width in (1, 4, 16)),
        *(4 * blur(x / local_db, w) - 0.8 for x in (fades_db, echoes_db) for w in (3, 16)),
        *(np.log(1 + blur(highest_db.clip(0), width)) - 2 for width in (1, 12)),
        np.log(0.3 + blur(weights @ np.abs(np.gradient(fine_db, axis=1)), 6)),
        np.log(0.3 + np.sqrt(weights @ (rows_db - mean_db - fine_db) ** 2)),
        np.tanh((mean_db - mean_db.max()) / 30) * 2 + 1,
        np.tanh((mean_db - np.quantile(mean_db, 0.1)) / 15) * 2 - 1,
        np.tanh(delay / 8),
    ]
    overall = [np.log(min(n, _MOST_SEEN) / 16), *4 * np.log(changes_db[:-1] / changes_db[-1]) + 1]
    overall.append(np.log(changes_db[-1]) - 1)
    features = np.c_[np.transpose(local), np.broadcast_to(overall, (taps, len(overall)))]
    doubt_db = 3 * np.sqrt(chance[1])
    details_db = np.concatenate(
        [mean[:-1].clip(-doubt_db, doubt_db), *bands(np.stack([fades_db, echoes_db]))[:, :5]]
    )
    return Summary(tiles(features), tiles(details_db.T))


def simulated_tasks(rng: np.random.Generator, environments: int) -> Tasks:
    """From many environments, each seen at 3 to 48 positions."""

    def one() -> Tasks:
        seen = round(3 * 16 ** np.sqrt(rng.random()))
        pdps, onset = draw_environment(rng, seen + _UNSEEN)
        rows_db = to_decibels(pdps)[1]
        return _tasks(rng, rows_db[:seen], np.arange(seen), onset, rows_db[seen:])

    return _joined(one() for _ in range(environments))


def measured_tasks(rng: np.random.Generator, aligned: Aligned) -> Tasks:
    """A fixed number of tasks, each of which leaves out a fifth of the positions."""
    rows_db, onset = aligned.rows_db, int(aligned.alignment.onset)
    position, count, splits = aligned.profiles.position_index, aligned.profiles.positions, []
    for number in range(_SPLITS):
        if number % 5 == 0:
            rank = rng.permutation(count)[position]
        left = rank % min(count, 5) == number % min(count, 5)
        seen = ~left & (rank < _MOST_SEEN)
        index = np.unique(position[seen], return_inverse=True)[1]
        splits.append(_tasks(rng, rows_db[seen], index, onset, rows_db[left]))
    tasks = _joined(splits)
    tile = np.arange(len(tasks.mean_db)) % len(splits[0].mean_db)
    first = np.flatnonzero(tile == onset // TILE_TAPS)  # On any grid, the strong taps have a say.
    picked = np.r_[first, np.resize(rng.permutation(len(tile)), _MEASURED_TASKS - len(first))]
    return jax.tree.map(lambda x: x[picked], tasks)


def tiles(values: np.ndarray) -> np.ndarray:
    """`[taps, ...]` as float32 `[tiles, TILE_TAPS, ...]`. The last tile is filled by mirroring."""
    padding = [(0, -len(values) % TILE_TAPS)] + [(0, 0)] * (values.ndim - 1)
    padded = np.pad(values.astype(np.float32), padding, "symmetric")
    return padded.reshape(-1, TILE_TAPS, *values.shape[1:])


def _tasks(
    rng: np.random.Generator,
    rows_db: np.ndarray,
    position: np.ndarray,
    onset: int,
    others_db: np.ndarray,
) -> Tasks:
    parts = take_apart(rows_db, position, onset)
    envelopes_db = draw_envelopes(rng, parts.envelopes, rng.integers(len(rows_db), size=ROWS))
    others_db = others_db - parts.mean_db
    real_db = others_db[np.resize(rng.permutation(len(others_db)), ROWS)]
    summary = summarise(rows_db, position, onset, parts)
    return Tasks(summary, tiles(envelopes_db.T), tiles(real_db.T), tiles(others_db.mean(0)))


def _joined(tasks: Iterable[Tasks]) -> Tasks:
    return jax.tree.map(lambda *x: np.concatenate(x), *tasks)

"""Each method's working range, beside what it cost to train."""

from collections.abc import Sequence
from typing import NamedTuple

from jaxchan.dsp.working_range import WorkingRange, training_efficiency, working_range
from jaxchan.link.study.results import Result, distinct, select


class MethodRange(NamedTuple):
    """One method's range for one constellation and seed. Costs cover the study's own levels."""

    constellation: str
    method: str
    seed: int
    width: float
    low: float
    high: float
    cut_off: bool
    """The sweep, extended or not, ends before the range does."""
    width_within_levels: float
    known_symbols: int
    """Trained on, over all levels and the stems."""
    epochs: int | None
    efficiency: float | None
    """`width_within_levels` per epoch."""


def span(results: Sequence[Result]) -> WorkingRange | None:
    """The range of one method's results, if they have bits and each a drive of its own.

    A level at which the method failed does not work.
    """
    drives = [result.trial.drive for result in results if result.trial.drive is not None]
    bits = [result.score.bits for result in results if result.score and result.score.bits]
    if not bits or not 1 < len(set(drives)) == len(results):
        return None
    bers = [result.score.ber or 0 if result.score else 0.5 for result in results]
    return working_range(drives, bers, floor=0.5 / min(bits))


def method_ranges(results: Sequence[Result]) -> list[MethodRange]:
    """The range of every method that has one."""
    by_trial = {result.trial: result for result in results}
    swept, found = select(results, "levels", "extended"), []
    for constellation, method, seed in dict.fromkeys(
        (r.trial.constellation, r.trial.method, r.trial.seed) for r in swept
    ):
        own = select(swept, constellation=constellation, method=method, seed=seed)
        levels = select(own, "levels")
        whole, within = span(own), span(levels)
        if whole is None or within is None:
            continue
        trained = levels + [by_trial[stem] for stem in {r.source for r in levels} if stem]
        known = sum(
            max(result.trial.pilots for result in select(trained, condition=condition))
            for condition in distinct(trained, "condition")
        )
        epochs = sum(result.epochs or 0 for result in trained) or None
        efficiency = training_efficiency(within.width, epochs) if epochs else None
        label, extent = (constellation, method, seed), (whole.width, whole.low, whole.high)
        found.append(
            MethodRange(*label, *extent, whole.cut_off, within.width, known, epochs, efficiency)
        )
    return found

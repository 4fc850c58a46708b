"""Learn the link itself, then search for the symbols that explain what was received."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from pydantic import Field, PositiveFloat
from scipy.signal import resample_poly

from jaxchan.errors import InputError
from jaxchan.link.detection import examples, starts
from jaxchan.link.detection.chunks import Chunking, join, split
from jaxchan.link.detection.couplings import span
from jaxchan.link.detection.decoding import Decoder
from jaxchan.link.detection.forward import ForwardModel, LearnedLink
from jaxchan.link.detection.learning import Examples, GaussNewtonStep, Progress
from jaxchan.link.detection.search import SWEEPS
from jaxchan.link.records import Frame, Signal
from jaxchan.settings import Settings
from jaxchan.training.loop import train
from jaxchan.training.model import Fitted, Model
from jaxchan.training.monitor import SILENT, Monitor

FEWEST_PILOTS = 128


class DetectorSettings(Settings):
    """The `[detector]` table. With a source, the model's sizes are the source's."""

    stages: int = Field(2, ge=1, le=4)
    """Nonlinear stages in a row."""
    memory: int = Field(4, ge=1, le=12)
    """Symbol periods that a stage's filters span."""
    filters: int = Field(3, ge=2, le=8)
    units: int = Field(8, ge=2, le=32)
    """Hyperbolas in a stage's curve."""
    response: int = Field(16, ge=2, le=32)
    """Symbol periods that the last filter spans."""
    stiffness: PositiveFloat = 1
    """The precision of the prior that holds each parameter near its start."""
    steps: int = Field(40, ge=1, le=1000)
    """The most Gauss-Newton steps on the first pilots, from scratch."""
    transfer_steps: int = Field(20, ge=1, le=1000)
    """The same from a source."""
    refit_steps: int = Field(5, ge=0, le=1000)
    """The most steps after those, on all pilots and on decided symbols."""
    refit_symbols: int = Field(4096, ge=0)
    """Decided symbols make up the pilots to this many."""
    rounds: int = Field(10, ge=1, le=100)
    """The most linearizations in the search."""


def fit(
    key: jax.Array,
    frames: Sequence[Frame],
    signal: Signal,
    settings: DetectorSettings,
    source: Model | None = None,
    monitor: Monitor = SILENT,
) -> list[Fitted]:
    """One forward model a frame. They run in turn, as each stops when it has settled."""
    return [
        _fit_frame(key, _slowed(frame, signal), signal, settings, source, monitor.within(str(n)))
        for n, frame in enumerate(frames)
    ]


def apply(model: Model, frame: Frame, signal: Signal) -> np.ndarray:
    """One undecided value a symbol. The pilots are not looked at."""
    frame = _slowed(Frame(frame.samples, frame.sps, frame.pilots[:0]), signal)
    _check_suits(model, frame)
    margin = Chunking(frame.sps).margin
    findings = _decoder(model, signal).follow(frame)
    values = np.concatenate([join(found.values[:, margin:-margin]) for _, found in findings])
    return (values if model.facts["power"][1] else values.real)[: frame.symbols]


def multiplications(model: Model, signal: Signal) -> int:
    """Real multiplications a symbol, at the mean number of rounds that the fit's search took."""
    sizes, sps = ForwardModel(**model.facts["sizes"]), model.facts["sps"]
    channels, window = sizes.channels, span(sps) * sps
    parts = np.count_nonzero(model.facts["power"])
    mixes = (sizes.filters + channels) * sizes.units + channels * sizes.filters
    filters = sizes.stages * sizes.filters * channels * sizes.memory
    filters += channels**2 * (sizes.response + len(model.params["whitener"]) // 2)
    curves = sizes.stages * (mixes + 2 * sizes.units) * (1 + sizes.filters)
    forward = parts * channels * model.params["pulse"].shape[-1] + sps * (filters + curves)
    couplings = parts * window * (filters + channels * (1 + parts * span(sps) // 2))
    points = 0 if signal.alphabet is None else len(signal.alphabet)
    sweeps = SWEEPS * ((parts**2 + parts) * 2 * span(sps) + 11 * points + 30)
    return round(model.facts["mean_rounds"] * (forward + couplings + sweeps))


def _fit_frame(
    key: jax.Array,
    frame: Frame,
    signal: Signal,
    settings: DetectorSettings,
    source: Model | None,
    monitor: Monitor,
) -> Fitted:
    if len(frame.pilots) < FEWEST_PILOTS:
        raise InputError(
            f"The detector needs at least {FEWEST_PILOTS} known symbols, not {len(frame.pilots)}. "
            "Give more, or use --method linear."
        )
    if source is None:
        sizes = _sizes(frame, settings)
        link = starts.fresh(key, sizes, starts.sent_pulse(frame, signal, sizes.channels))
    else:
        _check_suits(source, frame)
        sizes, link = ForwardModel(**source.facts["sizes"]), LearnedLink(**source.params)
    first = examples.from_pilots(frame, link.pulse, chunks=1)
    link, ratio = starts.best_start(sizes, link, first, starts.DRIVE_RATIOS if source else (1.0,))
    prior, curves = (link.params, np.float32(settings.stiffness)), {}

    def improved(link: LearnedLink, data: Examples, steps: int, name: str) -> LearnedLink:
        _, state, info = train(
            GaussNewtonStep(sizes),
            key,
            Progress(link, np.float32(1e-3), np.int32(0)),
            steps=steps,
            own=data,
            shared=prior,
            chunk=1,
            monitor=monitor.within(name),
        )
        curves[f"{name}/loss"] = info["loss"]
        return state.link

    link = improved(link, first, settings.transfer_steps if source else settings.steps, "pilots")
    power = np.mean(split(frame.pilots) ** 2, 1)
    decoder = Decoder(sizes, link, signal.alphabet, power, settings.rounds)
    if settings.refit_steps:
        link = improved(link, _more(frame, decoder, settings), settings.refit_steps, "refit")
    facts: dict[str, Any] = {
        "sizes": {
            name: getattr(sizes, name)
            for name in ForwardModel.__annotations__
            if name not in ("parent", "name")
        },
        "sps": frame.sps,
        "power": power.tolist(),
        "rounds": settings.rounds,
        "mean_rounds": 5,
        "drive_ratio": ratio,
    }
    return Fitted(Model("detector", link._asdict(), facts), curves)


def _more(frame: Frame, decoder: Decoder, settings: DetectorSettings) -> Examples:
    if decoder.alphabet is None:
        return examples.from_pilots(frame, decoder.link.pulse, examples.MOST_CHUNKS)
    chunks = Chunking(frame.sps).count(max(len(frame.pilots), settings.refit_symbols))
    return examples.from_decisions(frame, decoder, min(chunks, examples.MOST_CHUNKS))


def _sizes(frame: Frame, settings: DetectorSettings) -> ForwardModel:
    channels = 2 if np.iscomplexobj(frame.samples) else 1
    return ForwardModel(
        channels=channels,
        stages=settings.stages,
        memory=settings.memory * max(frame.sps, 2) // 2 * 2 + 1,
        filters=settings.filters + channels - 1,
        units=settings.units * channels,
        response=settings.response * max(frame.sps, 2) // 2 * 2 + 1,
    )


def _decoder(model: Model, signal: Signal) -> Decoder:
    facts = model.facts
    sizes, link = ForwardModel(**facts["sizes"]), LearnedLink(**model.params)
    return Decoder(sizes, link, signal.alphabet, np.float32(facts["power"]), facts["rounds"])


def _slowed(frame: Frame, signal: Signal) -> Frame:
    """The frame at no more samples a symbol than hold the signal and most of its distortion."""
    top = (signal.carrier or 0) + (1 + signal.rolloff) / 2 if signal.modulation == "cap" else 0
    sps = min(frame.sps, max(4, math.ceil(3 * top)))
    if sps == frame.sps:
        return frame
    return Frame(resample_poly(frame.samples, sps, frame.sps), sps, frame.pilots)


def _check_suits(model: Model, frame: Frame) -> None:
    if model.method != "detector":
        raise InputError(f"The detector cannot start from a '{model.method}' model.")
    ours = frame.sps, 2 if np.iscomplexobj(frame.samples) else 1
    if (model.facts["sps"], model.facts["sizes"]["channels"]) != ours:
        raise InputError(
            "The detector's model was fitted to another kind of capture: the samples a symbol "
            "differ, or one is real and the other complex. Fit this one without --from."
        )

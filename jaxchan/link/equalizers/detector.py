"""Learn the link itself, then search for the symbols that explain what was received."""

import math
from collections.abc import Sequence

import jax
import numpy as np
from pydantic import Field
from scipy.signal import resample_poly

from jaxchan.errors import InputError
from jaxchan.link.detection import examples, starts, waveforms
from jaxchan.link.detection.chunks import Chunking, join, split
from jaxchan.link.detection.couplings import span
from jaxchan.link.detection.decoding import Decoder
from jaxchan.link.detection.forward import ForwardModel, LearnedLink
from jaxchan.link.detection.learning import Examples, GaussNewtonStep, Progress
from jaxchan.link.detection.messages import SWEEPS
from jaxchan.link.records import Frame, Signal
from jaxchan.settings import Settings
from jaxchan.training.loop import train
from jaxchan.training.model import Fitted, Model
from jaxchan.training.monitor import SILENT, Monitor

FEWEST_PILOTS = 128


class DetectorSettings(Settings):
    """The `[detector]` table. With a source, the model's sizes are the source's."""

    lead: int = Field(10, ge=1, le=24)
    """Symbol periods that the first filter spans."""
    stages: int = Field(2, ge=1, le=4)
    """Nonlinear stages in a row."""
    memory: int = Field(3, ge=1, le=12)
    """Symbol periods that a stage's filters span."""
    filters: int = Field(3, ge=2, le=8)
    units: int = Field(8, ge=2, le=32)
    """Hyperbolas in a stage's curve."""
    response: int = Field(16, ge=2, le=32)
    """Symbol periods that the last filter spans."""
    steps: int = Field(30, ge=1, le=1000)
    """The most Gauss-Newton steps on the first pilots, from scratch."""
    transfer_steps: int = Field(15, ge=1, le=1000)
    """The same from a source."""
    refit_steps: int = Field(4, ge=0, le=1000)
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
    margin, colour = Chunking(frame.sps).margin, join(model.params["colour"])
    chunks = (join(found.values) for _, found in _decoder(model, signal).follow(frame))
    values = np.concatenate([np.convolve(x, colour, "same")[margin:-margin] for x in chunks])
    return (values if model.facts["power"][1] else values.real)[: frame.symbols]


def multiplications(model: Model, signal: Signal) -> int:
    """Real multiplications a symbol, at the mean number of rounds that the fit's search took."""
    sizes, sps = ForwardModel(**model.facts["sizes"]), model.facts["sps"]
    channels, window = sizes.channels, span(sps) * sps
    parts = np.count_nonzero(model.facts["power"])
    mixes = (sizes.filters + channels) * sizes.units + channels * sizes.filters
    filters = sizes.stages * sizes.filters * channels * sizes.memory
    filters += channels**2 * (sizes.response + len(model.params["link"]["whitener"]) // 2)
    curves = sizes.stages * (mixes + 2 * sizes.units) * (1 + sizes.filters)
    forward = parts * channels * model.params["link"]["pulse"].shape[-1] + sps * (filters + curves)
    couplings = parts * window * (filters + channels * (1 + parts * span(sps) // 2))
    points = 0 if signal.alphabet is None else len(signal.alphabet)
    sweeps = SWEEPS * ((parts**2 + parts) * 2 * span(sps) + 11 * points + 30)
    return round(model.facts["rounds_taken"] * (forward + couplings + sweeps))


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
    model = _start(key, frame, signal, settings, source)
    sizes, link = ForwardModel(**model.facts["sizes"]), LearnedLink(**model.params["link"])
    anchor = link.params | {"taps": 0 * link.params["taps"]}
    state = Progress(link, np.ones(sum(x.size for x in jax.tree.leaves(anchor)), np.float32))
    first = settings.transfer_steps if source else settings.steps
    curves = {}
    for name, steps in (("pilots", first), ("refit", settings.refit_steps)):
        if not steps:
            break
        if name == "pilots":
            data = examples.from_pilots(frame, link.pulse, chunks=1)
        elif signal.alphabet is None:
            data = examples.from_pilots(frame, link.pulse, examples.MOST_CHUNKS)
        else:
            data = _more(frame, _decoder(model, signal), settings)
        _, state, info = train(
            GaussNewtonStep(sizes),
            key,
            Progress(state.link, state.stiffness),
            steps=steps,
            own=data,
            shared=anchor,
            chunk=1,
            monitor=monitor.within(name),
        )
        model = model._replace(params=model.params | {"link": state.link._asdict()})
        curves[f"{name}/loss"] = info["loss"]
    _, found = next(_decoder(model, signal).follow(frame.cut(frame.symbols, pilots=0)))
    return Fitted(model._replace(facts=model.facts | {"rounds_taken": int(found.rounds)}), curves)


def _start(
    key: jax.Array, frame: Frame, signal: Signal, settings: DetectorSettings, source: Model | None
) -> Model:
    if source is None:
        sizes = _sizes(frame, settings)
        pulse = starts.sent_pulse(frame, signal, sizes["channels"])
        link, ratios = starts.fresh(key, ForwardModel(**sizes), pulse), (1.0,)
    else:
        _check_suits(source, frame)
        sizes = source.facts["sizes"]
        link, ratios = LearnedLink(**source.params["link"]), starts.DRIVE_RATIOS
    first = examples.from_pilots(frame, link.pulse, chunks=1)
    link = starts.best_start(ForwardModel(**sizes), link, first, ratios)
    colour = waveforms.colour_of(frame.pilots) if signal.alphabet is None else split(np.ones(1))
    facts = {
        "sizes": sizes,
        "sps": frame.sps,
        "power": np.mean(split(frame.pilots) ** 2, 1).tolist(),
        "rounds": settings.rounds,
    }
    return Model("detector", {"link": link._asdict(), "colour": colour}, facts)


def _more(frame: Frame, decoder: Decoder, settings: DetectorSettings) -> Examples:
    chunks = Chunking(frame.sps).count(max(len(frame.pilots), settings.refit_symbols))
    return examples.from_decisions(frame, decoder, min(chunks, examples.MOST_CHUNKS))


def _sizes(frame: Frame, settings: DetectorSettings) -> dict[str, int]:
    channels = 2 if np.iscomplexobj(frame.samples) else 1
    return {
        "channels": channels,
        "lead": settings.lead * max(frame.sps, 2) // 2 * 2 + 1,
        "stages": settings.stages,
        "memory": settings.memory * max(frame.sps, 2) // 2 * 2 + 1,
        "filters": settings.filters + channels - 1,
        "units": settings.units * channels,
        "response": settings.response * max(frame.sps, 2) // 2 * 2 + 1,
    }


def _decoder(model: Model, signal: Signal) -> Decoder:
    facts, link = model.facts, LearnedLink(**model.params["link"])
    pulse = waveforms.coloured_pulse(link.pulse, model.params["colour"], facts["sps"])
    sizes, power = ForwardModel(**facts["sizes"]), np.float32(facts["power"])
    return Decoder(sizes, link._replace(pulse=pulse), signal.alphabet, power, facts["rounds"])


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

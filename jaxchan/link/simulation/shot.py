"""One frame sent over a simulated link at one drive level, and what a scope records of it."""

import functools
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from scipy import ndimage

from jaxchan.dsp.cap import cap_modulate, cap_pulse
from jaxchan.dsp.volterra import Array
from jaxchan.errors import InputError
from jaxchan.link.records import GUARD, Capture, Frame, Signal
from jaxchan.link.simulation.leds import Led, filtered
from jaxchan.link.simulation.settings import PAPER_SIGNAL, Simulation

MAX_SAMPLES = 100_000_000
_FINE = 2  # the LED runs this much faster than the AWG, so that its harmonics do not alias


@dataclass(frozen=True, eq=False)
class Shot:
    """The truth about one transmission. The AWG repeats the frame, so all signals are periodic."""

    simulation: Simulation
    signal: Signal
    drive_mv: float
    symbols: np.ndarray
    """What was sent, on the constellation of unit mean power."""
    waveform: np.ndarray
    """One period for the AWG, with a peak of 1. Symbol n is centred on sample `n * sps`."""
    swing: float
    """The modulator's output that becomes half of `drive_mv`."""
    timing_error: float
    """In symbol periods."""
    gain: float
    """Of the water, fading included."""
    seed: int

    @property
    def sps(self) -> int:
        """The AWG's samples a symbol."""
        return int(self.signal.samples_per_symbol)

    def frame(self, pilots: int) -> Frame:
        """The frame as the paper has it: one clock, and no fault but the level's timing error."""
        samples, mean, rms = self._timed
        return Frame((samples - mean) / rms, self.sps, self.symbols[:pilots])

    def noiseless(self, symbols: jax.Array | np.ndarray) -> jax.Array:
        """What `frame(...).samples` would be for these symbols without noise. Differentiable."""
        _, mean, rms = self._timed
        return (self._with_guards(self._photocurrent(symbols)) - mean) / rms

    @property
    def noise_rms(self) -> float:
        """Of the white noise in `frame(...).samples`."""
        return self.simulation.noise / self._timed[2]

    def capture(self) -> Capture:
        """The scope's record, with every fault of `simulation.scope`."""
        scope, period = self.simulation.scope, len(self.waveform) / self.sps
        symbol_rate_hz = _symbol_rate_hz(self.signal)
        rate_hz = scope.sample_rate_hz or symbol_rate_hz * self.sps
        sps = rate_hz / symbol_rate_hz
        count = int((scope.delay + scope.frames * period + GUARD) * sps)
        _check_size(count)
        rng = np.random.default_rng([self.seed, 1])
        time = np.arange(count) / (sps * (1 + scope.clock_offset_ppm * 1e-6)) - scope.delay
        timing, gain = np.sin(2 * np.pi * (time / period + rng.random((2, 1))))
        places = (time + scope.timing_drift * timing) * self.sps * _FINE
        rx = ndimage.map_coordinates(self._received, places[None], order=5, mode="grid-wrap")
        rx = (rx - rx.mean()) * 10 ** (scope.gain_drift_db * gain / 20)
        rx += rng.normal(0, self.simulation.noise * np.sqrt(sps / self.sps), count)
        rx = (-rx if scope.inverted else rx) + scope.dc * rx.std()
        name = f"{self.drive_mv:g}mV"
        return Capture(
            name, rx.astype(np.float32), self.symbols, self.drive_mv, rate_hz, f"simulated {name}"
        )

    @functools.cached_property
    def _received(self) -> np.ndarray:
        with jax.ensure_compile_time_eval():
            return np.asarray(self._photocurrent(self.symbols))

    @functools.cached_property
    def _timed(self) -> tuple[np.ndarray, float, float]:
        clean = self._with_guards(self._received)
        noise = np.random.default_rng([self.seed, 0]).normal(0, self.simulation.noise, len(clean))
        samples = clean + noise
        return samples.astype(np.float32), float(samples.mean()), float(samples.std())

    def _photocurrent(self, symbols: jax.Array | np.ndarray) -> jax.Array:
        return _photocurrent(
            symbols,
            _pulse(self.signal, self.sps * _FINE) * np.sqrt(_FINE) * self.drive_mv / 2 / self.swing,
            np.float32(self.timing_error),
            np.float32(self.gain),
            led=self.simulation.led,
            pause=self.simulation.pause,
            sps=self.sps,
            symbol_rate_hz=_symbol_rate_hz(self.signal),
        )

    def _with_guards(self, fine: Array) -> Array:
        places = np.arange(-GUARD * self.sps, (len(self.symbols) + GUARD) * self.sps)
        return fine[places * _FINE % len(fine)]


def transmit(key: jax.Array, simulation: Simulation, signal: Signal, drive_mv: float) -> Shot:
    """Send random symbols at `drive_mv` peak to peak, which 99.9% of the samples stay within.

    The one highest peak of a frame would change each level's power by chance. The draws depend
    on the key and the drive alone, so a sweep can grow without changing.
    """
    points = _checked_points(signal)
    count, sps = signal.symbols or PAPER_SIGNAL.symbols or 0, int(signal.samples_per_symbol)
    _check_size((count + simulation.pause) * sps)
    rng = np.random.default_rng([*np.asarray(jax.random.key_data(key)), round(drive_mv * 1e3)])
    timing_error = simulation.timing_error * rng.uniform(-1, 1)
    seed = int(rng.integers(1 << 62))
    symbols = points[rng.integers(len(points), size=count)]
    gain = simulation.water.transmittance * simulation.water.fading(rng, 1)[0]
    waveform = np.asarray(_periodic(symbols, _pulse(signal, sps), sps, simulation.pause))
    swing, peak = np.quantile(np.abs(waveform), [0.999, 1]).tolist()
    return Shot(
        simulation, signal, drive_mv, symbols, waveform / peak, swing, timing_error, gain, seed
    )


@functools.partial(jax.jit, static_argnames=("sps", "pause"))
def _periodic(symbols: jax.Array, pulse: jax.Array, sps: int, pause: int) -> jax.Array:
    reach = len(pulse) // sps // 2 + 1
    wrapped = jnp.pad(jnp.pad(symbols, (0, pause)), reach, mode="wrap")
    return cap_modulate(wrapped, pulse, sps)[reach * sps : -reach * sps]


@functools.partial(jax.jit, static_argnames=("led", "pause", "sps", "symbol_rate_hz"))
def _photocurrent(
    symbols: jax.Array,
    pulse_mv: jax.Array,
    timing_error: jax.Array,
    gain: jax.Array,
    *,
    led: Led,
    pause: int,
    sps: int,
    symbol_rate_hz: float,
) -> jax.Array:
    """One period at the fine rate, behind a filter that closes at the AWG's Nyquist frequency."""
    fine = sps * _FINE
    light = led.light(_periodic(symbols, pulse_mv, fine, pause), fine * symbol_rate_hz)
    frequency = jnp.fft.rfftfreq(len(light), 1 / fine)  # in symbol rates
    edge = jnp.clip((frequency / (sps / 2) - 0.75) * 4, 0, 1)
    response = jnp.cos(np.pi / 2 * edge) ** 2 * jnp.exp(2j * np.pi * frequency * timing_error)
    return gain * filtered(light, response)


def _pulse(signal: Signal, sps: int) -> np.ndarray:
    carrier = signal.carrier if signal.modulation == "cap" else 0
    return cap_pulse(sps, signal.rolloff, carrier or 0, signal.span)


def _symbol_rate_hz(signal: Signal) -> float:
    return signal.symbol_rate_hz or 500e6


def _checked_points(signal: Signal) -> np.ndarray:
    points = signal.alphabet
    if points is None or (signal.modulation == "baseband" and np.iscomplexobj(points)):
        raise InputError("An LED carries one real waveform: simulate baseband PAM, or use CAP.")
    if signal.samples_per_symbol % 1 or signal.samples_per_symbol < 2:
        raise InputError("A simulated link needs a whole number of samples a symbol, at least 2.")
    return points


def _check_size(samples: int) -> None:
    if samples > MAX_SAMPLES:
        raise InputError(f"Cannot simulate {samples:,} samples: the limit is {MAX_SAMPLES:,}.")

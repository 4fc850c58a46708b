import jax
import numpy as np
import pytest
from scipy import integrate

from jaxchan.errors import InputError
from jaxchan.link.simulation.leds import LEDS, RateEquationLed
from jaxchan.link.simulation.settings import Simulation

RATE_HZ = 4e9
TIME_S = np.arange(1000) / RATE_HZ


def light(led, drive_mv):
    return np.asarray(jax.jit(led.light, static_argnums=1)(drive_mv, RATE_HZ))


def test_rate_equation_follows_an_ode_solver_through_clipping():
    led = RateEquationLed()
    a, b, c = 0.1, 0.6, 0.3
    tau_s = (a + 2 * b + 3 * c) / (2 * np.pi * led.bandwidth_hz)

    def drive_mv(t):
        return 250 * np.sin(2 * np.pi * 40e6 * t) + 150 * np.sin(2 * np.pi * 132e6 * t)

    def slope(t, n):
        return (max(1 + 2 * drive_mv(t) / led.cutoff_mv, 0) - a * n - b * n**2 - c * n**3) / tau_s

    solved = integrate.solve_ivp(slope, (-100e-9, TIME_S[-1]), [1], t_eval=TIME_S, rtol=1e-7)
    assert drive_mv(TIME_S).min() < -led.cutoff_mv
    np.testing.assert_allclose(light(led, drive_mv(TIME_S)), solved.y[0] ** 2, atol=0.02)


@pytest.mark.parametrize("bandwidth_hz", [20e6, 160e6])
def test_a_small_signal_is_3_db_down_at_the_bandwidth(bandwidth_hz):
    led, tone = (
        RateEquationLed(bandwidth_hz=bandwidth_hz),
        np.exp(2j * np.pi * bandwidth_hz * TIME_S),
    )
    steady = 2 / 2.2 * 2 / led.cutoff_mv  # d(n^2)/di times di/dv
    response = 2 * np.mean(light(led, tone.real) * tone.conj()) / steady
    assert response == pytest.approx(1 / (1 + 1j), abs=0.01)


def test_second_led_is_dark_below_its_knee_and_saturates():
    led = LEDS["filter-curve-filter"]
    dark, bias, full = (light(led, np.full(1000, mv)).mean() for mv in (-1e3, 0.0, 1e5))
    assert dark < 1e-6
    assert bias == pytest.approx((1 + 2.5**-3) ** (-1 / 3), abs=1e-3)
    assert full == pytest.approx(led.saturation, rel=1e-3)


@pytest.mark.parametrize("name", LEDS)
def test_named_leds_survive_a_logged_config(name):
    logged = Simulation(led=name).model_dump(mode="json", exclude_none=True)
    assert Simulation.parse(logged, "config").led == LEDS[name]


@pytest.mark.parametrize("led", ["laser", {"auger_share": 0.95}, {"knee": 0.1}])
def test_impossible_leds_are_refused(led):
    with pytest.raises(InputError, match="led"):
        Simulation.parse({"led": led}, "config")

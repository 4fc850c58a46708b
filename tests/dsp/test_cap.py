import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from jaxchan.dsp.cap import cap_demodulate, cap_modulate, cap_pulse, root_raised_cosine
from jaxchan.dsp.constellations import qam
from jaxchan.dsp.error_rates import bit_errors, nmse_db


def symbols(seed, count):
    return np.random.default_rng(seed).choice(qam(64), count)


@given(st.floats(0.05, 1), st.floats(0.01, 12))
def test_pulse_is_the_textbook_quotient_where_that_is_regular(rolloff, t):
    below = np.pi * t * (1 - (4 * rolloff * t) ** 2)
    above = np.sin(np.pi * t * (1 - rolloff)) + 4 * rolloff * t * np.cos(np.pi * t * (1 + rolloff))
    assert root_raised_cosine(np.array(t), rolloff) * below == pytest.approx(above, abs=1e-9)


@given(st.floats(0.05, 1))
@example(0.25)
def test_pulse_has_the_limits_at_the_quotients_singular_points(rolloff):
    angle = np.pi / (4 * rolloff)
    edge = (
        rolloff / np.sqrt(2) * ((1 + 2 / np.pi) * np.sin(angle) + (1 - 2 / np.pi) * np.cos(angle))
    )
    values = root_raised_cosine(np.array([0, 1, -1]) / (4 * rolloff), rolloff)
    np.testing.assert_allclose(values, [1 - rolloff + 4 * rolloff / np.pi, edge, edge], atol=1e-12)


@given(st.sampled_from([(4, 8), (3, 5), (5, 7)]), st.floats(0.1, 0.4), st.integers(0, 2**32))
def test_both_directions_are_the_papers_convolutions(shape, rolloff, seed):
    sps, span = shape
    pulse, sent = cap_pulse(sps, rolloff, 0.72, span), symbols(seed, 50)
    up = np.kron(sent, np.eye(sps)[0])
    waveform = np.convolve(up.real, pulse.real, "same") - np.convolve(up.imag, pulse.imag, "same")
    np.testing.assert_allclose(cap_modulate(sent, pulse, sps), waveform, atol=1e-5)
    back = np.convolve(waveform[:-1], pulse, "same")[::sps]
    np.testing.assert_allclose(cap_demodulate(waveform[:-1], pulse, sps), back, atol=1e-5)


@given(st.floats(0.2, 0.6), st.floats(0, 0.3), st.integers(0, 2**32))
def test_back_to_back_returns_the_symbols(rolloff, gap, seed):
    pulse, sent = cap_pulse(4, rolloff, (1 + rolloff) / 2 + gap), np.pad(symbols(seed, 300), 16)
    assert nmse_db(cap_demodulate(cap_modulate(sent, pulse, 4), pulse, 4), sent) < -48


@pytest.mark.parametrize(
    ("snr_db", "exact"), [(10, 1.5255e-1), (16, 4.9171e-2), (20, 8.4864e-3), (22, 1.7531e-3)]
)
def test_ber_over_awgn_is_the_closed_form_of_gray_64_qam(snr_db, exact):
    pulse, sent = cap_pulse(4, 0.2, 0.62), symbols(0, 200_000)
    noise = np.random.default_rng(1).normal(0, 10 ** (-snr_db / 20) / np.sqrt(2), 4 * len(sent))
    received = cap_demodulate(cap_modulate(sent, pulse, 4) + noise, pulse, 4)
    low, high = bit_errors(received[16:-16], sent[16:-16], qam(64)).interval(0.999)
    assert low < exact < high

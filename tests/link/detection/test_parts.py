"""The detector's parts against NumPy, automatic differentiation and brute force."""

import functools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.flatten_util import ravel_pytree

from jaxchan.dsp.cap import cap_modulate, cap_pulse
from jaxchan.dsp.constellations import constellation
from jaxchan.link.detection import pairs, starts, waveforms
from jaxchan.link.detection.chunks import Chunking, join, split
from jaxchan.link.detection.couplings import couple
from jaxchan.link.detection.filters import convolve, convolve_each
from jaxchan.link.detection.forward import ForwardModel, modulate
from jaxchan.link.detection.learning import jacobian
from jaxchan.link.detection.messages import Prior, posterior

MODEL = ForwardModel(channels=2, lead=3, stages=1, memory=3, filters=3, units=2, response=3)
SPS, SYMBOLS = 2, 32


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@functools.cache
def random_link():
    link = starts.fresh(jax.random.key(0), MODEL, normal(0, 2, 2, 5))
    params = jax.tree.map(lambda x: x + 0.3 * normal(x.size, *x.shape), link.params)
    return link._replace(params=params, whitener=np.float32([0, 0, 1, -0.5, 0.2]))


def whitened(link, sent):
    return convolve_each(MODEL.apply({"params": link.params}, sent), link.whitener)


@pytest.mark.parametrize("length", [1, 7, 89])
def test_filters_equal_numpy(length):
    signal, taps = normal(0, 2, 128), normal(1, 3, 2, length)
    expected = [sum(map(functools.partial(np.convolve, mode="same"), signal, row)) for row in taps]
    np.testing.assert_allclose(jax.jit(convolve)(signal, taps), expected, atol=1e-4)


def test_the_sent_waveform_is_cap():
    pulse, symbols = cap_pulse(3, 0.3, 0.7, 9), normal(0, 2, 64)
    ours = modulate(symbols, np.stack([split(pulse, 1), split(1j * pulse, 1)], 1), 3)
    np.testing.assert_allclose(ours[0], cap_modulate(join(symbols), pulse, 3), atol=1e-5)


def test_the_jacobian_by_parameters_equals_automatic_differentiation():
    link, sent = random_link(), normal(2, 2, 64)
    flat, unravel = ravel_pytree(link.params)
    expected = jax.jit(jax.jacfwd(lambda x: whitened(link._replace(params=unravel(x)), sent)))(flat)
    ours = jax.jit(jacobian, static_argnums=0)(MODEL, link, sent, np.ones(64))
    np.testing.assert_allclose(ours[..., 8:-8], expected.transpose(2, 0, 1)[..., 8:-8], atol=1e-3)


def test_couplings_equal_those_of_the_whole_jacobian_by_symbols():
    link, guess, target = random_link(), normal(3, 2, SYMBOLS), normal(4, 2, SYMBOLS * SPS)
    local = jax.jit(lambda link: couple(MODEL, link, guess, target, np.ones(SYMBOLS * SPS)))(link)
    whole = jax.jit(jax.jacfwd(lambda x: whitened(link, modulate(x, link.pulse, SPS))))(guess)
    pull = np.einsum("ctin,ct->in", whole, local.residual)
    reach, middle = len(local.band) // 2, SYMBOLS // 2
    gram = np.einsum("cti,ctjm->mij", whole[..., middle], whole)
    np.testing.assert_allclose(local.pull[:, 8:-8], pull[:, 8:-8], rtol=1e-3, atol=1e-2)
    np.testing.assert_allclose(
        local.band[..., middle], gram[middle - reach : middle + reach + 1], rtol=1e-3, atol=1e-2
    )


def test_the_banded_solver_equals_a_dense_one_and_leaves_fixed_symbols():
    count, own, next_one = 12, np.array([[2, 0.3], [0.3, 1.5]]), np.array([[0.5, 0.2], [-0.1, 0.4]])
    band = np.stack([next_one.T, own, next_one])[..., None] * np.ones(count)
    dense = sum(np.kron(band[k + 1, ..., 0], np.eye(count, k=k)) for k in (-1, 0, 1))
    slack, pull = np.abs(normal(0, 2, count)) * (np.arange(count) != 5), normal(1, 2, count)
    expected = np.linalg.solve(dense + np.diag(1 / (slack.ravel() ** 2 + 1e-20)), pull.ravel())
    np.testing.assert_allclose(jax.jit(pairs.solve)(band, slack, pull).ravel(), expected, atol=1e-3)


@given(st.integers(0, 1000))
def test_the_posterior_equals_a_sum_over_points(seed):
    points, centre, root = split(constellation("apsk64")), normal(seed, 2), normal(seed + 1, 2, 2)
    precision, apart = 9 * root @ root.T + np.eye(2), points.T - centre
    weights = np.exp(-0.5 * np.einsum("ai,ij,aj->a", apart, precision, apart))
    prior = Prior(points, None, np.full((2, 1), np.nan), np.zeros(1, bool))
    means, covariance = jax.jit(posterior)(prior, precision[..., None], precision @ centre[:, None])
    np.testing.assert_allclose(means[:, 0], np.average(points, 1, weights), atol=1e-4)
    expected = np.cov(points, aweights=weights, ddof=0)
    np.testing.assert_allclose(covariance[..., 0], expected, atol=1e-4)


@given(st.integers(1, 9), st.integers(1, 9000))
def test_the_cores_of_the_chunks_make_up_the_frame(sps, symbols):
    chunking, values = Chunking(sps), np.arange(symbols) + 1.0
    numbers = range(chunking.count(symbols))
    kept = [chunking.cut(values, n)[chunking.in_core & chunking.among(symbols, n)] for n in numbers]
    np.testing.assert_array_equal(np.concatenate(kept), values)


def test_the_colour_has_the_spectrum_of_the_waveform():
    taps = np.array([1, 0.6j, -0.2])
    colour = join(waveforms.colour_of(np.convolve(join(normal(0, 2, 100_000)), taps)))
    expected = np.abs(np.fft.fft(taps / np.linalg.norm(taps), 64))
    np.testing.assert_allclose(np.abs(np.fft.fft(colour, 64)), expected, atol=0.05)

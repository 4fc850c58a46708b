import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jaxchan.dsp.constellations import apsk64, qam, rings
from jaxchan.dsp.error_rates import BitErrors, bit_errors, evm, nmse_db, q_db, ring_matrix
from jaxchan.errors import InputError

labels = st.lists(st.tuples(st.integers(0, 63), st.integers(0, 63)), min_size=1)


@given(labels)
def test_bit_errors_count_the_differing_digits(pairs):
    received, sent = qam(64)[np.transpose(pairs)]
    wrong = sum(x != y for a, b in pairs for x, y in zip(f"{a:06b}", f"{b:06b}", strict=True))
    assert bit_errors(received, sent, qam(64)) == (wrong, 6 * len(pairs))


def test_a_rotation_is_not_forgiven():
    assert bit_errors(-qam(4), qam(4), qam(4)).ber == 1


@given(st.integers(0, 500), st.integers(500, 10**7))
def test_interval_is_the_exact_binomial_one(errors, bits):
    exact = stats.binomtest(errors, bits).proportion_ci(0.95, "exact")
    assert BitErrors(errors, bits).interval() == pytest.approx(tuple(exact), rel=1e-3)


@given(st.floats(-10, 17))
def test_q_inverts_the_gaussian_tail(q):
    assert q_db(stats.norm.sf(10 ** (q / 20))) == pytest.approx(q, abs=1e-6)


def test_q_of_a_perfect_and_of_a_useless_link():
    np.testing.assert_array_equal(q_db([0, 0.5, 0.7]), [np.inf, -np.inf, -np.inf])


@given(st.complex_numbers(min_magnitude=1e-3, max_magnitude=10), st.floats(1e-3, 1e3))
def test_a_wrong_gain_is_its_own_error_vector(error, scale):
    sent = scale * qam(16)
    assert evm((1 + error) * sent, sent) == pytest.approx(abs(error))
    assert nmse_db((1 + error) * sent, sent) == pytest.approx(20 * np.log10(abs(error)), abs=1e-6)


@given(labels)
def test_ring_matrix_counts_sent_rings_along_its_rows(pairs):
    received, sent = np.transpose(pairs)
    ring = rings(apsk64())
    expected, *_ = np.histogram2d(ring[sent], ring[received], np.arange(5))
    np.testing.assert_array_equal(
        ring_matrix(apsk64()[received], apsk64()[sent], apsk64()), expected
    )


@pytest.mark.parametrize(("received", "sent"), [([1, 1], [1]), ([], []), ([np.nan], [1])])
def test_what_cannot_be_paired_is_refused(received, sent):
    with pytest.raises(InputError):
        bit_errors(received, sent, qam(4))

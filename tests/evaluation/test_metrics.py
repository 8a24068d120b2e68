import numpy as np
import pytest

from ppo.evaluation.metrics import Tally


def tallied(noisy, clean, estimate, window=100):
    tally = Tally(window)
    names = [f"recording {row}" for row in range(len(clean))]
    tally.add(noisy, clean, estimate, names, names)
    return tally


def db(top, bottom):
    return 10 * np.log10((top**2).sum(-1) / (bottom**2).sum(-1))


@pytest.mark.parametrize("amplitude", [1e-9, 1.0, 1e6])
def test_figures_match_their_definitions_at_any_amplitude(amplitude):
    clean, noise = amplitude * np.random.default_rng(0).normal(0.3, 1, (2, 3, 1050))
    estimate = 0.8 * clean + noise * np.array([[0.1], [0.3], [1.0]])
    tally = tallied(clean + noise, clean, estimate)

    assert tally.windows.error.sum() / tally.windows.samples.sum() == pytest.approx(
        ((estimate - clean) ** 2).mean(), 1e-9, 0
    )
    assert tally.output_snr_db() == pytest.approx(db(clean, estimate - clean).mean())
    reference, output = (signal - signal.mean(1, keepdims=True) for signal in (clean, estimate))
    target = reference * ((reference * output).sum(1) / (reference**2).sum(1))[:, None]
    assert tally.si_sdr_db() == pytest.approx(db(target, output - target).mean())


def test_a_recording_counts_once_however_it_is_batched():
    clean, noise = np.random.default_rng(0).normal(size=(2, 1, 1000))
    noise[:, 500:] *= 10
    halves = Tally(100)
    for part in (np.s_[:, :500], np.s_[:, 500:]):
        halves.add(clean[part], clean[part], (clean + noise)[part], ["a"], ["a"])
    assert halves.output_snr_db() == pytest.approx(db(clean, noise)[0])


def test_silence_perfection_and_muting_give_finite_figures():
    clean, noise = np.random.default_rng(0).normal(size=(2, 2, 300))
    clean[0] = 0
    perfect, mute = tallied(clean + noise, clean, clean), tallied(clean + noise, clean, 0 * clean)
    assert (perfect.output_snr_db(), perfect.si_sdr_db()) == pytest.approx((150, 150))
    assert (mute.output_snr_db(), mute.si_sdr_db()) == pytest.approx((0, -150))

    silent = tallied(*np.zeros((3, 2, 300)))
    assert {silent.output_snr_db(), silent.si_sdr_db(), *silent.gain_by_level_db().values()} == {None}


def test_windows_fall_in_the_band_of_their_own_snr():
    clean = np.ones((1, 300))
    noise = np.repeat([2.0, 0.2, 0.0], 100)
    error = np.repeat([0.2, 0.2, 0.5], 100)
    gains = tallied(clean + noise, clean, clean + error).gain_by_level_db()
    expected = {"below 0": 20, "0 to 5": None, "5 to 10": None, "10 to 20": 0, "above 20": None}
    assert gains == pytest.approx(expected, abs=1e-9)

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ppo import Denoiser, Filter, PpoError
from ppo.io import open_signal
from tests.cli.test_denoise import assert_refused
from tests.signals import snr_db


def recordings(count, shared, seed=0):
    """Four channels of smooth random signal, which all have from one source if it is `shared`."""
    random = np.random.default_rng(seed)
    sources = random.normal(size=(count, 1 if shared else 4, 1024)) * random.choice([-1, 1], (count, 4, 1))
    smooth = np.fft.irfft(np.fft.rfft(sources) * (np.fft.rfftfreq(1024) < 0.1))
    return smooth / smooth.std()


def fitted(shared, **settings):
    return Denoiser(snr=0, **{"epochs": 3, "start": None} | settings).fit(recordings(24, shared))


@pytest.fixture(scope="module")
def joint():
    return fitted(shared=True)


def test_validation_takes_channels_together_where_they_share_their_signal(joint):
    clean = recordings(8, True, seed=1)
    noisy = clean + np.random.default_rng(2).normal(size=clean.shape)
    apart = fitted(shared=True, channels="apart")
    assert len(joint.filter_.model.channels) == 4 and apart.filter_.model.channels is None
    assert joint.score(noisy, clean) > apart.score(noisy, clean) + 1.5
    noisy[:, 0] = np.nan
    assert snr_db(joint.transform(noisy)[:, 1:], clean[:, 1:]) > snr_db(apart.transform(noisy)[:, 1:], clean[:, 1:]) + 1


def test_validation_leaves_channels_apart_where_they_share_nothing_unless_told():
    assert fitted(shared=False).transform(np.zeros(100)).shape == (100,)
    assert len(fitted(shared=False, channels="joint", epochs=1).filter_.model.channels) == 4


def test_the_error_band_holds_the_truth_nine_times_in_ten(joint):
    clean = recordings(16, True, seed=3)
    output, error, alone = joint.filter_.with_error(clean + np.random.default_rng(4).normal(size=clean.shape))
    assert 0.85 < np.mean(abs(output - clean) <= error) < 0.95 and not alone.any()


def test_a_file_may_lack_channels_but_not_bring_others(joint, ppo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    joint.save("joint.safetensors")
    rows = recordings(1, True)[0] + np.random.default_rng(0).normal(size=(4, 1024))
    table = pd.DataFrame({"CH4": rows[3], "ch2": rows[1]})
    table.to_csv("some.csv", index=False)
    table.rename(columns={"ch2": "EMG"}).to_csv("other.csv", index=False)
    done = ppo("denoise", "some.csv", "-o", "out.csv", "--filter", "joint.safetensors", "--plot", "p.png")
    rows[[0, 2]] = np.nan
    assert "also uses ch1, ch3" in done.stdout
    assert_allclose(open_signal("out.csv").read(), joint.filter_(rows)[[3, 1]], atol=1e-4)
    assert_allclose(joint.filter_(table, axis=0).T, joint.filter_(rows)[[3, 1]], atol=1e-4)
    assert_refused(ppo("denoise", "other.csv", "-o", "out.csv", "--filter", "joint.safetensors"), "do not match")


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"channels": "both"}, "joint or apart"), ({"channels": "joint", "model": "wiener"}, "apart")],
)
def test_a_way_that_cannot_be_had_is_refused(settings, message):
    with pytest.raises(PpoError, match=message):
        fitted(True, **settings)


def test_noise_that_the_channels_share_does_a_joint_filter_no_harm(joint):
    clean = recordings(8, True, seed=1)
    noisy = clean + np.random.default_rng(2).normal(size=(8, 1, 1024))
    apart = Filter(joint.filter_.model.changed(channels=None).requires_grad_(False))
    assert snr_db(joint.filter_(noisy, relations=False), clean) >= snr_db(apart(noisy, relations=False), clean)

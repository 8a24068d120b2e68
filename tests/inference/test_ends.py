import numpy as np
import pytest

import ppo
from tests.io.files import noise


@pytest.fixture(scope="module")
def smoother():
    tones = np.sin(np.linspace(0.02, 0.1, 12)[:, None] * np.arange(4096))
    return ppo.fit(ppo.make_model("fast"), ppo.Signal(tones), ppo.AddedNoise("white", snr_db=5), epochs=4)


def test_a_drifting_recording_is_no_worse_at_its_ends_whatever_the_blocks(smoother):
    clean = np.sin(0.05 * np.arange(30_000)) + np.linspace(0, 60, 30_000)
    noisy = clean + 0.3 * noise(30_000)
    result = smoother(noisy)
    error = np.abs(result - clean)
    assert max(error[:200].max(), error[-200:].max()) < 1.5 * error[200:-200].max()
    np.testing.assert_allclose(ppo.Filter(smoother.model, block=1)(noisy), result, atol=1e-3)

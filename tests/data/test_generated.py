import numpy as np
import pytest

from ppo.data.generated import INSTRUMENTS, RATE_HZ, melody


@pytest.mark.parametrize("instrument", INSTRUMENTS.values(), ids=INSTRUMENTS)
def test_a_melody_is_tonal_and_follows_its_seed(instrument):
    signal = melody(instrument, 3.0, seed=1)
    assert np.array_equal(signal, melody(instrument, 3.0, seed=1))
    assert not np.array_equal(signal, melody(instrument, 3.0, seed=2))
    assert len(signal) == 3 * RATE_HZ and np.abs(signal).max() == pytest.approx(0.5)
    # In white noise, the strongest tenth of the bins holds a third of the energy.
    power = np.sort(np.abs(np.fft.rfft(signal[:1000] * np.hanning(1000))) ** 2)
    assert power[-50:].sum() > 0.9 * power.sum()

import numpy as np
import obspy
import pytest

from ppo.errors import PpoError
from ppo.io import write_signal
from tests.io.files import noise, opened, rewritten


def trace(channel, start, rate_hz=20):
    header = {"network": "XX", "station": "ABC", "channel": channel, "starttime": start, "sampling_rate": rate_hz}
    return obspy.Trace((1000 * noise(100, seed=start)).astype(np.int32), header)


@pytest.mark.parametrize(("gain", "encoding"), [(2, "STEIM2"), (1e-4, "FLOAT64"), (4e5, "INT32")])
def test_traces_keep_their_names_times_and_gaps(tmp_path, gain, encoding):
    stream = obspy.Stream([trace("BHZ", 0), trace("BHZ", 10), trace("BHN", 1)])
    stream.write(tmp_path / "a.mseed", "MSEED")
    source = opened(tmp_path / "a.mseed")
    assert (source.info.channels, source.info.samples) == (("BHZ", "BHN"), 300)
    assert np.isnan(source.read()[0]).tolist() == [False] * 100 + [True] * 100 + [False] * 100
    for old, new in zip(stream, obspy.read(rewritten(source, lambda x: gain * x)[0]), strict=True):
        assert (new.id, new.stats.starttime, new.stats.mseed.encoding) == (old.id, old.stats.starttime, encoding)
        np.testing.assert_allclose(new.data, gain * old.data)


def test_mixed_rates_need_a_choice_and_the_rest_stays(tmp_path):
    obspy.Stream([trace("BHZ", 0), trace("LHZ", 0, 1)]).write(tmp_path / "a.mseed", "MSEED")
    with pytest.raises(PpoError, match="--columns"):
        opened(tmp_path / "a.mseed")
    path, _ = rewritten(opened(tmp_path / "a.mseed", columns=["lhz"]), np.negative)
    np.testing.assert_array_equal(opened(path, columns=["BHZ"]).read(), -opened(path, columns=["LHZ"]).read())


def test_sac_refuses_what_it_would_round(tmp_path):
    with pytest.raises(PpoError, match="float32"):
        write_signal(tmp_path / "a.sac", 1e9 + noise(99), 100)
    assert not list(tmp_path.iterdir())

import numpy as np
import pytest
import wfdb

from ppo.errors import PpoError
from ppo.io import find_signals, write_like
from tests.io.files import noise, opened, rewritten


@pytest.fixture
def record(tmp_path):
    numbers = (300 * noise(1001, 3)).astype(int)
    numbers[5, 1] = -2048
    leads = {"units": ["mV"] * 3, "sig_name": ["I", "lead II", "V5"], "adc_gain": [200.0] * 3, "baseline": [24] * 3}
    wfdb.wrsamp("a", 360, d_signal=numbers, fmt=["212"] * 3, comments=["age 69"], write_dir=str(tmp_path), **leads)
    return tmp_path / "a.hea"


def test_unchanged_values_give_the_same_record(record):
    source = opened(record.with_suffix(".dat"))
    assert (source.info.channels, source.info.units) == (("I", "lead II", "V5"), ("mV",) * 3)
    assert np.isnan(source.read()[1, 5])
    path, notes = rewritten(source)
    old, new = (wfdb.rdrecord(str(file.with_suffix("")), physical=False) for file in (record, path))
    np.testing.assert_array_equal(new.d_signal, old.d_signal)
    assert (new.fmt, new.comments, new.init_value, notes) == (old.fmt, old.comments, old.init_value, [])
    assert not ((np.array(new.checksum) - old.checksum) % 65536).any()


@pytest.mark.parametrize("gain", [100, 1e-4])
def test_values_that_no_longer_fit_get_a_new_gain(record, gain):
    source = opened(record)
    path, notes = rewritten(source, lambda x: gain * x)
    assert "format 16" in notes[0]
    np.testing.assert_allclose(opened(path).read(), gain * source.read(), atol=gain * 1e-3)


def test_the_signal_file_of_the_input_is_never_overwritten(record):
    source = opened(record.rename(record.with_name("b.hea")))
    with pytest.raises(PpoError, match=r"a\.dat is the input"):
        write_like(source, record, source.blocks())


def test_a_missing_signal_file_and_an_absurd_length(record):
    record.write_text(record.read_text().replace(" 1001", " 99999999999999"))
    with pytest.raises(PpoError, match="claims 3 channels"):
        opened(record)
    record.with_suffix(".dat").unlink()
    with pytest.raises(PpoError, match=r"needs its signal file a\.dat"):
        opened(record)


def test_a_record_of_segments_is_one_signal(record):
    whole = record.with_name("whole.hea")
    whole.write_text("whole/2 3 360 2002\na 1001\na 1001\n")
    assert find_signals(record.parent) == [whole]
    np.testing.assert_allclose(opened(rewritten(opened(whole))[0]).read(), np.tile(opened(record).read(), 2))


def test_real_records(real_data):
    records = find_signals(real_data / "ecg")
    source = opened(records[0])
    assert (len(records), source.info.rate_hz, source.info.channels) == (37, 360, ("MLII", "V5"))
    assert source.read()[:, 0].tolist() == [-0.145, -0.065]


def test_a_wrong_checksum_is_told(record):
    (source := opened(record)).read()
    assert not source.notes()
    record.with_suffix(".dat").write_bytes(bytes(99) + record.with_suffix(".dat").read_bytes()[99:])
    (source := opened(record)).read()
    assert "may be damaged" in source.notes()[0]

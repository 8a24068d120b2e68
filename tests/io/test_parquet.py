import numpy as np
import pandas as pd
import pytest

from tests.io.files import noise, opened, rewritten

STAMPS = pd.date_range("2024-03-31", periods=60, freq="80ms", tz="Europe/Berlin").delete(range(20, 30))


@pytest.mark.parametrize("index", [STAMPS, STAMPS - STAMPS[0], pd.Index(STAMPS.strftime("%Y-%m-%d %H:%M:%S.%f"))])
def test_a_pandas_frame_comes_back_but_for_its_channels(tmp_path, index):
    counts = pd.array([None, *range(100, 51, -1)], "Int64")
    frame = pd.DataFrame({"site": "north", "a (mV)": noise(50), "b": counts, "label": [0, 1] * 25}, index=index)
    frame.to_parquet(tmp_path / "a.parquet")
    source = opened(tmp_path / "a.parquet")
    assert (source.info.rate_hz, source.info.breaks, source.info.units) == (12.5, (20,), ("mV", ""))
    path, notes = rewritten(source, lambda x: x / 8)
    expected = frame.assign(**{"a (mV)": noise(50) / 8, "b": counts.to_numpy(float, na_value=np.nan) / 8})
    pd.testing.assert_frame_equal(pd.read_parquet(path), expected)
    assert "'b' is written as float64" in notes[0]

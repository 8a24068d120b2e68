"""Tables and arrays with a signal in each row."""

import numpy as np
import pandas as pd
import pytest

import ppo as package
from ppo import PpoError
from ppo.io import ReadOptions, open_signal
from tests.io.files import noise, rewritten
from tests.signals import peaks

SPECTRA = peaks(40, 120) + 0.05 * noise(40, 120)
WAVENUMBERS = np.linspace(4000, 400, 120).round(1)


def save(table, path, **options):
    {".csv": table.to_csv, ".parquet": table.rename(columns=str).to_parquet, ".xlsx": table.to_excel}[path.suffix](
        path, **options
    )
    return path


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
@pytest.mark.parametrize(
    "index", [None, [f"s{i}" for i in range(40)], 3.5 + noise(40)], ids=["none", "names", "values"]
)
def test_a_header_of_wavenumbers_shows_the_axis_and_stays(tmp_path, suffix, index):
    table = pd.DataFrame(SPECTRA, pd.Index(index, name="sample") if index is not None else None, WAVENUMBERS)
    source = open_signal(save(table, tmp_path / f"a{suffix}", index=index is not None))
    np.testing.assert_allclose(source.read(), SPECTRA, rtol=1e-13)
    path, _ = rewritten(source, np.negative)
    read = {".csv": pd.read_csv, ".parquet": pd.read_parquet, ".xlsx": pd.read_excel}[suffix]
    old, new = read(source.info.path), read(path)
    old.iloc[:, -120:] *= -1
    pd.testing.assert_frame_equal(new, old)


def test_without_a_header_the_samples_show_it_and_a_last_column_of_classes_stays(tmp_path):
    np.savetxt(tmp_path / "a.csv", np.c_[SPECTRA, np.arange(40) % 5], delimiter=",")
    path, _ = rewritten(open_signal(tmp_path / "a.csv"), np.negative)
    np.testing.assert_array_equal(np.loadtxt(path, delimiter=","), np.c_[-SPECTRA, np.arange(40) % 5])
    np.savetxt(tmp_path / "b.csv", SPECTRA.T, delimiter=",")
    np.testing.assert_array_equal(open_signal(tmp_path / "b.csv").read(), SPECTRA)


@pytest.mark.parametrize(
    "table",
    [pd.DataFrame(noise(90, 80)), pd.DataFrame(SPECTRA, pd.Index(np.arange(40) / 2, name="time"), WAVENUMBERS)],
    ids=["no evidence", "both"],
)
def test_an_unclear_table_asks_for_the_axis(tmp_path, table):
    with pytest.raises(PpoError, match="--axis 1"):
        open_signal(save(table, tmp_path / "a.csv"))
    for axis, shape in ((0, table.shape[::-1]), (1, table.shape)):
        assert open_signal(tmp_path / "a.csv", ReadOptions(axis=axis)).read().shape == shape


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 2, 1)])
@pytest.mark.parametrize("suffix", [".npy", ".npz"])
def test_epochs_keep_their_shape(tmp_path, order, suffix):
    epochs = SPECTRA.reshape(20, 2, 120).transpose(order)
    (np.save if suffix == ".npy" else np.savez)(tmp_path / f"a{suffix}", epochs)
    source = open_signal(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(source.read(), SPECTRA)
    new = np.load(rewritten(source, np.negative)[0])
    np.testing.assert_array_equal(new if suffix == ".npy" else new["arr_0"], -epochs)


def test_spectra_train_and_are_denoised_without_a_rate(tmp_path, ppo):
    clean = peaks(200, 120, seed=1)
    save(pd.DataFrame(clean, columns=WAVENUMBERS), tmp_path / "clean.csv", index=False)
    save(pd.DataFrame(SPECTRA, columns=WAVENUMBERS), tmp_path / "noisy.csv", index=False)
    options = ["--noise", "white", "--snr", 18, "--model", "wiener", "-o", tmp_path / "run"]
    assert "taken as 200 recordings of 120 samples" in ppo("train", tmp_path / "clean.csv", *options).stdout
    assert (
        ppo("denoise", tmp_path / "noisy.csv", "-o", tmp_path / "out.csv", "--filter", tmp_path / "run").returncode == 0
    )
    assert np.std(pd.read_csv(tmp_path / "out.csv").to_numpy() - peaks(40, 120)) < 0.042


def test_a_frame_with_a_time_index_needs_its_axis_named():
    with pytest.raises(PpoError, match="axis=0"):
        package.denoise(pd.DataFrame(SPECTRA.T, pd.date_range("2020", periods=120, freq="s")))


@pytest.mark.parametrize("form", ["{}nm", "X{}", None, ".npy"])
def test_target_values_beside_the_signals_stay(tmp_path, form):
    cells = np.c_[9 + noise(40), SPECTRA, np.arange(40) % 5]
    names = ["protein", *(str(form).format(900 + 2 * i) for i in range(120)), "moisture"]
    if form == ".npy":
        np.save(path := tmp_path / "a.npy", cells)
    else:
        pd.DataFrame(cells).to_csv(path := tmp_path / "a.csv", index=False, header=names if form else False)
    path, _ = rewritten(open_signal(path), np.negative)
    new = np.load(path) if form == ".npy" else np.loadtxt(path, delimiter=",", skiprows=int(bool(form)))
    np.testing.assert_array_equal(new, np.c_[cells[:, 0], -SPECTRA, cells[:, -1]])

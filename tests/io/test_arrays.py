import h5py
import numpy as np
import pytest
from scipy.io import loadmat, savemat

from ppo.errors import PpoError
from tests.io.files import noise, opened, rewritten


def save(path, **arrays):
    if path.suffix == ".npy":
        np.save(path, *arrays.values())
    elif path.suffix == ".npz":
        np.savez_compressed(path, **arrays)
    elif path.suffix == ".mat":
        savemat(path, arrays, do_compression=True)
    else:
        with h5py.File(path, "w") as file:
            for name, array in arrays.items():
                file.create_dataset(name, data=array, compression="gzip" if np.ndim(array) else None)
    return path


def load(path, name):
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return file[name][()]
    return np.load(path) if path.suffix == ".npy" else (loadmat if path.suffix == ".mat" else np.load)(path)[name]


NAMED = [".npz", ".mat", ".h5"]


@pytest.mark.parametrize("suffix", [".npy", *NAMED])
@pytest.mark.parametrize("shape", [(1000, 2), (2, 1000), (1, 1000, 2)])
@pytest.mark.parametrize("order", "CF")
def test_either_axis_order_keeps_every_channel(tmp_path, suffix, shape, order):
    x = np.asarray(noise(*shape), order=order)
    source = opened(save(tmp_path / f"a{suffix}", x=x))
    np.testing.assert_array_equal(source.read(), x if shape[0] == 2 else x.reshape(1000, 2).T)
    assert source.info.rate_hz is None
    np.testing.assert_array_equal(load(rewritten(source, np.negative)[0], "x"), -x)


@pytest.mark.parametrize("suffix", [".npy", *NAMED])
@pytest.mark.parametrize(("gain", "kind"), [(1, "i"), (0.7, "i"), (-1, "f"), (1e-4, "f")])
def test_integers_keep_their_units_and_never_wrap(tmp_path, suffix, gain, kind):
    x = np.r_[-32768, 20_000, 1000 * noise(99)].astype(np.int16)
    path, notes = rewritten(opened(save(tmp_path / f"a{suffix}", x=x)), lambda y: gain * y)
    assert (load(path, "x").dtype.kind, bool(notes)) == (kind, kind == "f")
    np.testing.assert_allclose(load(path, "x").ravel(), gain * x.astype(float), rtol=1e-6, atol=0.51 * (kind == "i"))


@pytest.mark.parametrize("suffix", NAMED)
@pytest.mark.parametrize("clock", [{"Fs": 12.5}, {"dt": np.float32(0.08)}, {"t": np.arange(500) / 12.5}])
def test_the_rate_is_found_and_the_rest_is_kept(tmp_path, suffix, clock):
    rest = {"peaks": np.array([3, 90, 200]), **clock}
    source = opened(save(tmp_path / f"a{suffix}", ecg=noise(500), resp=noise(500, seed=1), **rest))
    assert (source.info.rate_hz, source.info.channels) == (12.5, ("ecg", "resp"))
    path, _ = rewritten(source, np.negative)
    for name, value in (rest | {"resp": -noise(500, seed=1)}).items():
        np.testing.assert_array_equal(load(path, name).ravel(), np.ravel(value))


@pytest.mark.parametrize("suffix", NAMED)
def test_arrays_of_different_lengths_need_a_choice(tmp_path, suffix):
    path = save(tmp_path / f"a{suffix}", ecg=noise(500), eeg=noise(3, 200))
    with pytest.raises(PpoError, match=r"different lengths.*--columns"):
        opened(path)
    assert opened(path, columns=["EEG"]).info.channels == ("eeg[1]", "eeg[2]", "eeg[3]")


@pytest.mark.parametrize("suffix", [".npy", *NAMED])
@pytest.mark.parametrize("array", [noise(4, 5, 6), noise(9, 9), noise(50) + 1j, np.zeros(0)])
def test_what_is_no_signal_is_refused(tmp_path, suffix, array):
    with pytest.raises(PpoError, match=r"shaped|square|real numbers|no samples"):
        opened(save(tmp_path / f"a{suffix}", x=array))


def test_pickles_are_copied_and_never_loaded(tmp_path):
    path, _ = rewritten(opened(save(tmp_path / "a.npz", x=noise(50), settings=np.array({"gain": 2}))))
    assert np.load(path, allow_pickle=True)["settings"].item() == {"gain": 2}


def test_absurd_sizes_are_refused(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)})
    for name, size in (("a.h5", 10**10), ("b.h5", 10**14)):
        with h5py.File(tmp_path / name, "w") as file:
            file.create_dataset("x", (size,), "f8", chunks=True)
    for name in ("a.npy", "a.h5", "b.h5"):
        with pytest.raises(PpoError, match=r"claims|damaged"):
            opened(tmp_path / name)


def test_hdf5_attributes_serve_and_stay(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["run/ecg"] = (100 * noise(99)).astype(np.int16)
        file["run/ecg"].attrs["units"] = "mV"
        file["run"].attrs["SampleRate"] = 250
    info = opened(rewritten(opened(tmp_path / "a.h5"), lambda x: x / 1e3)[0]).info
    assert (info.rate_hz, info.channels, info.units) == (250, ("run/ecg",), ("mV",))


def test_data_stored_in_another_file_are_not_written_through(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=noise(99), external=str(tmp_path / "raw.bin"))
    path, _ = rewritten(opened(tmp_path / "a.h5"), np.negative)
    np.testing.assert_array_equal([load(tmp_path / "a.h5", "x"), -load(path, "x")], [noise(99)] * 2)


def test_matlab_structs_text_and_cells_stay(tmp_path):
    recording = {"data": noise(2, 99), "srate": 128, "labels": np.array(["Fz", "Cz"], object), "note": "rest", "z": 2j}
    source = opened(save(tmp_path / "a.mat", EEG=recording, who="me", good=np.array([True, False] * 50)))
    assert (source.info.rate_hz, source.info.channels) == (128, ("Fz", "Cz"))
    result = loadmat(rewritten(source, np.negative)[0], simplify_cells=True)
    np.testing.assert_array_equal(result["EEG"]["data"], -noise(2, 99))
    assert result["EEG"]["z"] == 2j
    assert (result["EEG"]["note"], list(result["EEG"]["labels"]), result["who"]) == ("rest", ["Fz", "Cz"], "me")


def test_matlab_7_3(tmp_path):
    header = b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM"
    variables = {
        "x": ((99 * noise(1, 99)).astype("i2"), "int16"),
        "fs": ([[50.0]], "double"),
        "s": ([[9] * 99], "char"),
    }
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        for name, (value, kind) in variables.items():
            file.create_dataset(name, data=value).attrs["MATLAB_class"] = np.bytes_(kind)
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(header)
    source = opened(tmp_path / "a.mat")
    assert (source.info.rate_hz, source.info.channels) == (50, ("x",))
    path, _ = rewritten(source, lambda x: x / 1e3)
    assert path.read_bytes().startswith(header)
    with h5py.File(path) as file:
        assert file["x"].attrs["MATLAB_class"] == b"single"
        np.testing.assert_array_equal(file["x"], source.read() / 1e3)

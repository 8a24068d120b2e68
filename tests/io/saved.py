"""A file of each format as its field saves it, and what that format's own library reads in one.

A maker takes a path and signals (2, n) at 200 Hz. A reader gives the signals, and everything else.
"""

import datetime
import struct
import zipfile

import h5py
import numpy as np
import obspy
import openpyxl
import pandas as pd
import pyedflib
import soundfile
import wfdb
from obspy.io.mseed.util import get_flags
from openpyxl.chart import LineChart, Reference
from scipy.io import loadmat, savemat

RATE_HZ = 200


def codes(length):
    return np.where(np.arange(length) % 400 < 5, 1 + np.arange(length) // 400 % 3, 0)


def frame(x):
    columns = {"time (s)": np.arange(x.shape[1]) / RATE_HZ, "a": x[0], "DIN": codes(x.shape[1]), "b": x[1]}
    return pd.DataFrame(columns | {"site": "north"}, np.random.default_rng(0).permutation(x.shape[1]))


def of_frame(table):
    return table[["a", "b"]].to_numpy().T, table.drop(columns=["a", "b"]).to_csv()


def make_lvm(path, x):
    head = "LabVIEW Measurement\t\nDecimal_Separator\t,\nX_Columns\tNo\n***End_of_Header***\t\n"
    stretch = "\t\nChannels\t2\t\t\nSamples\t1000\t1000\t\nY_Unit_Label\tN\tV\t\nDelta_X\t0,005000\t0,005000\t\n"
    stretch += "***End_of_Header***\t\t\t\nX_Value\ta\tb\tComment\n"
    rows = [stretch * (i % 1000 == 0) + f"\t{a:.5f}\t{b:.5f}\n".replace(".", ",") for i, (a, b) in enumerate(x.T)]
    path.write_text(head + "".join(rows), newline="\r\n")


def read_lvm(path):
    lines = path.read_bytes().split(b"\r\n")
    is_data = [line[:1] == b"\t" and len(line) > 1 for line in lines]
    rows = [line.replace(b",", b".").split() for line, data in zip(lines, is_data, strict=True) if data]
    return np.array(rows, float).T, [line * (not data) for line, data in zip(lines, is_data, strict=True)]


def make_openbci(path, x):
    index, random = np.arange(x.shape[1]), np.random.default_rng(0)
    columns = {"Sample Index": index % 256.0, "EXG Channel 0": x[0], "EXG Channel 1": x[1]}
    columns |= {"Accel Channel 0": random.normal(size=len(index)), "Marker Channel": codes(len(index)) * 1.0}
    columns["Timestamp"] = 1.6e9 + index // 100 / 2 + index % 100 * 1e-4
    rows = pd.DataFrame(columns).to_csv(index=False, float_format="%.5f").replace(",", ", ")
    path.write_text(f"%OpenBCI Raw EXG Data\n%Number of channels = 2\n%Sample Rate = 200 Hz\n{rows}")


def read_openbci(path):
    table = pd.read_csv(path, comment="%", skipinitialspace=True)
    return of_frame(table.rename(columns={"EXG Channel 0": "a", "EXG Channel 1": "b"}))


def make_xlsx(path, x):
    book = openpyxl.Workbook()
    book.active.append(["Operator", "Ann", 7])
    sheet, table = book.create_sheet("Run 1"), frame(x)
    for row in (["Bench test"], [], list(table), *table.itertuples(index=False)):
        sheet.append(row)
    sheet["B5"].number_format, chart = "0.00", LineChart()
    book.active["A2"] = "=AVERAGE('Run 1'!B:B)"
    chart.add_data(Reference(sheet, 2, 4, 2, 99))
    sheet.add_chart(chart, "H2")
    book.save(path)


def read_xlsx(path):
    signals, rest = of_frame(pd.read_excel(path, "Run 1", skiprows=2, engine="openpyxl"))
    with zipfile.ZipFile(path) as archive:
        others = {name: archive.read(name) for name in archive.namelist() if not name.endswith("sheet2.xml")}
    return signals, (rest, others, openpyxl.load_workbook(path)["Run 1"]["B5"].number_format)


def make_edf(path, x):
    bits = 24 if path.suffix == ".bdf" else 16
    limits = {"digital_min": -(2 ** (bits - 1)), "digital_max": 2 ** (bits - 1) - 1}
    headers = [
        pyedflib.highlevel.make_signal_header(name, unit, rate, -top, top, **limits, prefiler="HP:0.1Hz")
        for name, unit, rate, top in (("a", "uV", 200, 4), ("Status", "", 200, 9), ("b", "mV", 100, 5))
    ]
    header = pyedflib.highlevel.make_header(patientname="X", sex="F", startdate=datetime.datetime(2020, 1, 2, 3, 4, 5))
    header["annotations"] = [[1.5, 0.5, "eyes closed"], [7.25, -1, "stimulus"]]
    signals = [x[0], codes(x.shape[1]) * 1.0, x[1, : x.shape[1] // 2].copy()]
    pyedflib.highlevel.write_edf(str(path), signals, headers, header)


def read_edf(path):
    (a, status, b), headers, header = pyedflib.highlevel.read_edf(str(path))
    return [a, b], (status.tolist(), headers, header)


def make_wfdb(path, x):
    """Two rates, in two segments with gains of their own and a gap between, and annotations."""
    half, folder = x.shape[1] // 2, str(path.parent)
    for name, gain, part in (("s1", 1000.0, slice(half)), ("s2", 700.0, slice(half, None))):
        signals = [x[0, part], x[1, : 2 * half][slice(half // 2) if name == "s1" else slice(half // 2, half)]]
        scales = {"adc_gain": [gain, 500.0], "baseline": [3, 0], "fmt": ["16", "16"], "samps_per_frame": [2, 1]}
        wfdb.wrsamp(name, 100, ["mV", "mmHg"], ["a", "b"], e_p_signal=signals, write_dir=folder, **scales)
    path.with_name("lay.hea").write_text("lay 2 100 0\n~ 0x2 200/mV 16 0 0 0 0 a\n~ 0 10/mmHg 16 0 0 0 0 b\n")
    segments = f"lay 0\ns1 {half // 2}\n~ 50\ns2 {half // 2}\n"
    path.write_text(f"{path.stem}/4 2 100 {half + 50} 10:00:00 02/01/2020\n{segments}# age 69\n")
    wfdb.wrann(path.stem, "atr", np.array([10, 200]), ["N", "V"], write_dir=folder)


def read_wfdb(path):
    name = str(path.with_suffix(""))
    record, marks = wfdb.rdrecord(name, smooth_frames=False), wfdb.rdann(name, "atr")
    segments = [(one.adc_gain, one.baseline, one.fmt) for one in wfdb.rdrecord(name, m2s=False).segments if one]
    gaps = [np.flatnonzero(np.isnan(signal)).tolist() for signal in record.e_p_signal]
    rest = (record.units, record.base_datetime, record.comments, segments, gaps, marks.sample.tolist(), marks.symbol)
    return [signal[np.isfinite(signal)] for signal in record.e_p_signal], rest


def make_mseed(path, x):
    header = {"network": "XX", "station": "STA", "starttime": obspy.UTCDateTime(2020, 1, 1)}
    rates = {"HHZ": RATE_HZ, "BHZ": 20}
    traces = [
        obspy.Trace(np.rint(1e4 * row).astype("i4"), header | {"channel": name, "sampling_rate": rate})
        for row, (name, rate) in zip(x, rates.items(), strict=True)
    ]
    obspy.Stream(traces).write(path, "MSEED", reclen=512)
    raw = bytearray(path.read_bytes())
    raw[38 + 512] = 0x02  # One record is clipped.
    path.write_bytes(raw)


def read_mseed(path):
    stream, flags = obspy.read(path, "MSEED"), get_flags(str(path))["data_quality_flags_counts"]
    rest = [(str(trace), trace.stats.mseed.encoding, trace.stats.mseed.record_length) for trace in stream]
    return [trace.data / 1e4 for trace in stream], (rest, {name for name, count in flags.items() if count})


def make_sac(path, x):
    obspy.Trace(x[0].astype("f4"), {"sampling_rate": 360, "station": "STA", "sac": {"stla": 12.5}}).write(
        str(path), "SAC"
    )


def read_sac(path):
    (trace,) = obspy.read(path, round_sampling_interval=False)
    return [trace.data], {key: value for key, value in trace.stats.sac.items() if not key.startswith("dep")}


def make_audio(path, x):
    with soundfile.SoundFile(path, "w", 8000, 2) as file:
        file.title, file.artist = "Take 1", "Ann"
        file.write(x.T / 4)
    content = bytearray(path.read_bytes())
    if path.suffix == ".flac":  # An application's own block follows the stream info.
        content[42:42] = b"\x02\0\0\x08MARKmine"
    else:
        order = "<" if path.suffix == ".wav" else ">"
        content += b"MARK" + struct.pack(f"{order}I", 4) + b"mine"
        struct.pack_into(f"{order}I", content, 4, len(content) - 8)
    path.write_bytes(content)


def read_audio(path):
    with soundfile.SoundFile(path) as file:
        return 4 * file.read().T, (file.copy_metadata(), file.subtype, file.samplerate, b"mine" in path.read_bytes())


def make_hdf5(path, x):
    with h5py.File(path, "w") as file:
        file.create_dataset("run/eeg", data=np.insert(x, 2, codes(x.shape[1]), 0), compression="gzip")
        file["run/eeg"].attrs.update(FS=RATE_HZ, _FillValue=-5.0)
        file["run/eeg"][0, 7], file["operator"] = -5, "Ann"


def read_hdf5(path):
    with h5py.File(path) as file:
        data = file["run/eeg"]
        return data[:2], (data[2].tolist(), data[0, 7], dict(data.attrs), data.compression, file["operator"][()])


def make_mat(path, x):
    savemat(path, {"EEG": {"etc": {}, "data": x, "srate": 200.0, "names": ["x"]}, "z": 1j}, do_compression=True)


def read_mat(path):
    found = loadmat(path, simplify_cells=True)
    return found["EEG"].pop("data"), repr((found["EEG"], found["z"]))


def read_npz(path):
    found = dict(np.load(path))
    return found.pop("x"), repr(found)


SAVED = {
    "a.csv": (lambda path, x: frame(x).to_csv(path), lambda path: of_frame(pd.read_csv(path, index_col=0))),
    "a.parquet": (lambda path, x: frame(x).to_parquet(path), lambda path: of_frame(pd.read_parquet(path))),
    "a.lvm": (make_lvm, read_lvm),
    "OpenBCI-RAW.txt": (make_openbci, read_openbci),
    "a.xlsx": (make_xlsx, read_xlsx),
    "a.edf": (make_edf, read_edf),
    "a.bdf": (make_edf, read_edf),
    "a.hea": (make_wfdb, read_wfdb),
    "XX.STA..HHZ.D.2020.001": (make_mseed, read_mseed),
    "a.sac": (make_sac, read_sac),
    **dict.fromkeys(["a.wav", "a.aiff", "a.flac"], (make_audio, read_audio)),
    "a.h5": (make_hdf5, read_hdf5),
    "a.mat": (make_mat, read_mat),
    "a.npz": (lambda path, x: np.savez(path, x=x, fs=RATE_HZ, note="hello"), read_npz),
    "a.npy": (lambda path, x: np.save(path, x.T), lambda path: (np.load(path).T, np.load(path).shape)),
}

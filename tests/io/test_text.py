from datetime import datetime, timedelta

import numpy as np
import pytest

from ppo.errors import PpoError
from ppo.io import cells, write_like, write_signal
from tests.io.files import noise, opened, rewritten, table

VALUES = [[1.5, -0.25, 3, 0.125, 2.5, -1], [1200.5, 7, -8.75, 9, 10.25, 4]]
ROWS = "".join(f"{i * 0.004:.3f},{a},{b}\n" for i, (a, b) in enumerate(zip(*VALUES, strict=True)))
CLEAN = "time_s,a,b\n" + ROWS
SPELLINGS = {
    "clean": CLEAN,
    "crlf and mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "capitals": CLEAN.upper(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned": "# " + CLEAN.replace(",", "   ").replace("\n", "\n  ")[:-2],
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": '"' + CLEAN.replace(",", '","').replace(".", ",").replace("\n", '"\n"')[:-1],
    "thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "blank rows": CLEAN.replace("\n", "\n\n") + ",,\n",
    "titles": 'Run 7, "north"\nGain,2\n4096\n\n' + CLEAN,
    "units row": "t,a,b\ns,mV,V\n" + ROWS,
    "comments and a second header": CLEAN.replace("0.008", "# pause\ntime_s,a,b\n0.008"),
    "footer": CLEAN + "Mean,1.1,203\nend\n",
    "text": CLEAN.replace("b\n", "b,note\n").replace("7\n", '7,"a, ""b""\nc"\n').replace("9\n", '9,5" pipe\n'),
    "not UTF-8": b"Temp\xe9rature\n" + CLEAN.encode(),
}


@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.parametrize("chunk", [7, 4096])
def test_every_spelling_reads_the_same_and_is_written_back_as_it_was(tmp_path, monkeypatch, name, chunk):
    monkeypatch.setattr(cells, "CHUNK_BYTES", chunk)
    source = table(tmp_path, SPELLINGS[name])
    assert (source.info.rate_hz, [name.lower() for name in source.info.channels]) == (250, ["a", "b"])
    assert source.read().tolist() == VALUES
    assert rewritten(source)[0].read_bytes() == source.info.path.read_bytes()
    for suffix in (".csv", ".tsv"):
        again = opened(rewritten(source, lambda x: x / 3, suffix)[0])
        assert (again.info.rate_hz, again.read().tolist()) == (250, (source.read() / 3).tolist())


def test_only_the_chosen_cells_change(tmp_path):
    text = "Title\r\nZeit (ms);U;I;Ort\r\n0;{};1,0;a\r\n10;;2,0;b\r\n20;NaN;3,0;c\r\n30;{};1,0;d\r\n"
    source = table(tmp_path, text.format("1,50", "3"), columns=["zeit", "u"])
    assert np.isnan(source.read()[0]).tolist() == [False, True, True, False]
    assert rewritten(source, lambda x: x / 2)[0].read_bytes().decode() == text.format("0,75", "1,5")


def column(header, stamps):
    return f"{header},v\n" + "".join(f"{stamp},{value:.2f}\n" for stamp, value in zip(stamps, noise(99), strict=False))


@pytest.mark.parametrize(
    ("header", "stamps", "rate_hz"),
    [
        ("Time [ms]", range(0, 80, 4), 250),
        ("t_us", range(20), 1e6),
        ("Time (µs)", np.arange(20) * 0.002, 5e8),
        ("seconds", range(0, 200, 10), 0.1),
        ("timeMs", range(0, 1600, 80), 12.5),
        ("time", np.arange(20) / 8, 8),
        ("timestamp", range(1_700_000_000_000, 1_700_000_000_200, 10), 100),
        ("Time", [f"{i / 4} sec" for i in range(20)], 4),
        ("", [f"0 days 00:00:{i:02}.500" for i in range(20)], 1),
        ("time", range(0, 80, 4), None),
        ("time", range(20), None),
        ("t_s", np.arange(20) ** 3, None),
        ("date", 45_293 + np.arange(20) / 48, None),
        ("sample", range(1, 21), None),
        ("", range(20), None),
        ("wavelength", 400 + np.arange(20) / 2, None),
    ],
)
def test_the_rate_comes_from_a_time_with_a_unit_and_is_never_guessed(tmp_path, header, stamps, rate_hz):
    info = table(tmp_path, column(header, stamps)).info
    assert (info.rate_hz, info.channels, info.samples) == (rate_hz, ("v",), 20)


def test_the_rate_option_yields_to_a_stated_unit_only(tmp_path):
    assert table(tmp_path, column("time", np.arange(9) / 2), rate_hz=2000).info.rate_hz == 2000
    assert table(tmp_path, column("time_s", np.arange(9) / 2), rate_hz=2000).info.rate_hz == 2


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%f+02:00",
        "%d.%m.%Y %H:%M:%S",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%y %I:%M:%S %p",
        '"%b %d, %Y %H:%M:%S"',
        "%Y/%m/%d,%H:%M:%S",
        "%H:%M:%S",
    ],
)
def test_dates_across_midnight_and_a_jump(tmp_path, spelling):
    times = [datetime(2024, 2, 1, 23, 58) + timedelta(seconds=10 * i) for i in [*range(30), *range(50, 60)]]
    header = "day,clock" if "d," in spelling and '"' not in spelling else "when"
    info = table(tmp_path, column(header, [time.strftime(spelling) for time in times])).info
    assert (info.rate_hz, info.breaks, info.channels) == (0.1, (30,), ("v",))


@pytest.mark.parametrize(
    ("text", "complaint", "options"),
    [
        (column("day", [f"01/{i:02}/2024" for i in range(1, 5)]), "day or the month.*--rate", {"rate_hz": 1}),
        ("1,5\n7,2\n3,4\n", "two columns or one.*--columns 1,2", {"columns": ["1,2"]}),
        (CLEAN.replace("-8.75", "#DIV/0!"), "line 4: '#DIV/0!' in 'b'.*--columns", {"columns": [2]}),
        (CLEAN.replace("1.5", "1.5x"), "line 2: '1.5x' in 'a'", {"columns": ["b"]}),
        ("t_s,a,t_s,b\n0,5,0,1\n1,3,2,7\n2,4,4,2\n3,1,6,5\n", "different rates.*--columns a ", {"columns": ["a"]}),
        ("n\n1\n2\n3\n4\n", "no column that looks like a signal.*--columns", {"columns": ["n"]}),
    ],
)
def test_a_refusal_names_the_option_that_reads_the_file(tmp_path, text, complaint, options):
    with pytest.raises(PpoError, match=complaint):
        table(tmp_path, text)
    assert table(tmp_path, text, **options).read().size


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a;b\n987;1\n1.234;2\n", "line 3.*'1.234'.*thousands"),
        (CLEAN.replace("0.125", "0,125"), "line 5: 4 cells"),
        (CLEAN.replace("0.008", "soon"), "line 4: 'soon' is not a time"),
        (CLEAN.replace(",9\n", ',"9\n'), "quote"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("time,a\n", "no rows"),
        ("0.5,#DIV/0!\n0.1,2.5\n0.7,1.5\n", "line 1: '#DIV/0!'"),
        ("t_s;a;b\n0.0;1.5;2,5\n0.5;2.5;1,5\n", "line 2: '2,5' in 'b' has another decimal mark"),
        ("1.5," * 19_999 + "\n", "over 16,384 columns"),
        ("t_s,sensor,v\n" + "".join(f"{i // 2},{'xy'[i % 2]},{i % 7}\n" for i in range(40)), "turns by 'sensor'"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, text, complaint):
    with pytest.raises(PpoError, match=complaint):
        table(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "names", "values"),
    [
        ("1.5\n\n-2\n", ["column 1"], [[1.5, np.nan, -2]]),
        ("Run 7\nvolts\n1,5\n2,25\n", ["volts"], [[1.5, 2.25]]),
        ("0,05\n1,5\n", ["column 1"], [[0.05, 1.5]]),
        ("0,512\n1,498\n2,530\n", ["column 2"], [[512, 498, 530]]),
        (",0,1\n0,0.5,3.5\n1,0.1,2.5\n2,0.7,1.5\n", ["0", "1"], [[0.5, 0.1, 0.7], [3.5, 2.5, 1.5]]),
        ("0,1\n0.5,3.5\n0.1,2.5\n", ["0", "1"], [[0.5, 0.1], [3.5, 2.5]]),
        ("a,b\n1,2\n,\n5,4\n", ["a", "b"], [[1, np.nan, 5], [2, np.nan, 4]]),
        (
            "RR (ms),T,label\n812,20.1,0\n790,20.4,0\n805,20.2,1\n",
            ["RR (ms)", "T"],
            [[812, 790, 805], [20.1, 20.4, 20.2]],
        ),
        ("123 456\n150 300\n", ["column 1", "column 2"], [[123, 150], [456, 300]]),
        ('"v" "w"\n"1" 0.5 3\n"2" 0.1 4\n"3" 0.7 1\n', ["v", "w"], [[0.5, 0.1, 0.7], [3, 4, 1]]),
        ("t_s,v\n0,3\n1,1\n2,5\n,4\n", ["v"], [[3, 1, 5, 4]]),
        ("".join(f"{i * i % 7},{i / 4}\n" for i in range(6)), ["column 1"], [[0, 1, 4, 2, 2, 4]]),
        ("Model,DSO\ntime,volts\n0.0,3\n0.5,1\n", ["volts"], [[3, 1]]),
    ],
)
def test_small_layouts(tmp_path, text, names, values):
    source = table(tmp_path, text)
    assert list(source.info.channels) == names
    np.testing.assert_array_equal(source.read(), values)


def test_a_slow_wave_in_the_first_column_is_no_time(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.c_[np.sin(np.arange(2000) / 1500), noise(2000)])
    assert opened(tmp_path / "a.txt").read().shape == (2, 2000)


@pytest.mark.parametrize(("stated", "rate_hz"), [("250 Hz", 250), ("2.048 kHz", 2048), ("1.000 Hz", None)])
def test_a_title_row_may_state_the_rate(tmp_path, stated, rate_hz):
    assert table(tmp_path, f"# Sampling rate: {stated}\na,b\n1.5,2\n0.5,1\n").info.rate_hz == rate_hz


def test_a_name_that_is_a_formula_stays_text(tmp_path):
    np.savez(tmp_path / "a.npz", **{"=1+1": noise(9)})
    assert rewritten(opened(tmp_path / "a.npz"), suffix=".csv")[0].read_text().startswith("'=1+1\n")


def test_a_slower_channel_that_ends_early_keeps_its_own_clock(tmp_path):
    fast, slow = noise(2, 500)
    rows = [f"{i},{fast[i]}" + (f",{5 * i},{slow[i]}" if i < 100 else ",,") for i in range(500)]
    (tmp_path / "a.csv").write_text("\n".join(["time (ms),fast,slow time (ms),slow", *rows, ""]))
    assert [opened(tmp_path / "a.csv", columns=[name]).info.rate_hz for name in ("fast", "slow")] == [1000, 200]


def test_a_long_table_is_read_in_pieces(tmp_path):
    x = noise(2, 100_000)
    write_signal(tmp_path / "a.csv", x, 360)
    path, _ = rewritten(opened(tmp_path / "a.csv"), np.negative)
    assert (tmp_path / "a.csv").stat().st_size > 2 * cells.CHUNK_BYTES
    np.testing.assert_array_equal(opened(path).read(), -x)


@pytest.mark.parametrize(
    ("pattern", "columns", "rate_hz", "shape", "second"),
    [
        ("WaveData181.csv", None, 2.5e6, (1, 4064), 3340),
        ("scope_141.csv", None, 1e9, (5, 2000), 4.130653243512),
        ("scope_223.csv", None, 5e9, (1, 1000), 0.4723618254066),
        ("DS1052E.csv", None, 5e8, (2, 8192), -4.52),
        ("DS1054Z-A.csv", None, 2e9, (4, 1200), 3.28),
        ("DS2072A-1.csv", None, 2e5, (2, 1400), 0.008),
        ("rs_rtp_02.Wfm.csv", None, None, (2, 4000), 0),
        ("test.csv", None, 2_604_000, (2, 5208), -0.02600000054),
        ("*DecimalMark*", ["func_OS"], 5000, (1, 4996), 0.2),
        ("*Seperator*", ["var_REAL64", "var_BIT"], 1000, (2, 1000), 1),
        ("*Seperator*", ["func_freesample"], 200, (1, 201), 2),
    ],
)
def test_real_exports(real_data, tmp_path, pattern, columns, rate_hz, shape, second):
    (file,) = (real_data / "tables").rglob(pattern)
    if columns:
        with pytest.raises(PpoError, match=r"different rates.*--columns func_OS"):
            opened(file)
    source = opened(file, columns=columns)
    assert (source.info.rate_hz, source.read().shape, source.read()[0, 1]) == (rate_hz, shape, second)
    assert not source.info.breaks
    write_like(source, tmp_path / "same.csv", source.blocks())
    assert (tmp_path / "same.csv").read_bytes() == file.read_bytes()
    write_like(source, tmp_path / "new.csv", [source.read() / 3])
    np.testing.assert_array_equal(opened(tmp_path / "new.csv", columns=columns).read(), source.read() / 3)

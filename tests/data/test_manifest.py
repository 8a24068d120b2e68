from pathlib import Path

import numpy as np
import pytest
import soundfile

from ppo.data import manifest
from ppo.data.manifest import listed_files, load_manifest
from ppo.errors import PpoError
from ppo.shipped import MANIFESTS


def lay_out(folder, *names, rate_hz=48_000):
    for name in names:
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix in (".wav", ".flac") and not path.name.startswith("._"):
            soundfile.write(path, np.linspace(0, 0.5, 32), rate_hz, "PCM_24")
        else:
            path.write_text("0.02\t440.0\n0.03\t441.0\n0.04\t442.0\n")


def groups(data):
    return {file.path.name: file.group for file in listed_files(data)}


@pytest.mark.parametrize("inside", ["", "Dataset"])
@pytest.mark.parametrize("suffix", ["wav", "flac"])
def test_urmp_gives_its_stems_grouped_by_title(tmp_path, inside, suffix):
    stems = {
        f"08_Spring_fl_vn/AuSep_1_fl_08_Spring.{suffix}": "Spring",
        f"12_Spring_vn_vn_vc/AuSep_3_vc_12_Spring.{suffix}": "Spring",
        f"44_K515_vn_vn_va_va_vc/AuSep_5_vc_44_K515.{suffix}": "K515",
    }
    rest = [f"AuMix_08_Spring_fl_vn.{suffix}", "._AuSep_1_fl_08_Spring.wav", "F0s_1_fl_08_Spring.txt", "Notes_1.txt"]
    lay_out(tmp_path / "Dataset", *stems, *(f"08_Spring_fl_vn/{name}" for name in rest))
    assert groups(tmp_path / inside) == {Path(stem).name: title for stem, title in stems.items()}


def test_other_recordings_beside_urmp_are_kept(tmp_path):
    lay_out(tmp_path, "08_Spring_fl_vn/AuSep_1_fl_08_Spring.wav", "mine.wav")
    assert groups(tmp_path) == {"AuSep_1_fl_08_Spring.wav": "Spring", "mine.wav": "mine.wav"}


@pytest.mark.parametrize(
    "expected",
    [
        {"a/1.wav": "a", "a/x/2.wav": "a", "b/3.wav": "b", "c/4.wav": "c"},
        {"a/1.wav": "a/1.wav", "a/2.wav": "a/2.wav", "b/3.wav": "b/3.wav"},
        {"a/1.wav": "a/1.wav", "b/2.wav": "b/2.wav", "c/3.wav": "c/3.wav", "4.wav": "4.wav"},
    ],
)
def test_three_subfolders_that_hold_everything_are_groups(tmp_path, expected):
    lay_out(tmp_path, *expected)
    assert groups(tmp_path) == {Path(name).name: group for name, group in expected.items()}


def test_one_file_is_taken_whatever_its_name(tmp_path):
    lay_out(tmp_path, "AuMix_01_Jupiter_vn_vc.wav")
    assert [file.path for file in listed_files(tmp_path / "AuMix_01_Jupiter_vn_vc.wav")] == list(tmp_path.iterdir())


def test_a_manifest_gives_its_files_and_keeps_groups_as_written(tmp_path):
    lay_out(tmp_path / "raw", *(f"{name}.wav" for name in "abcdef"))
    (tmp_path / "set.yaml").write_text(
        "root: raw\nfiles:\n- {path: a.wav, group: 010}\n- {path: b.wav, group: 8}\n- {path: c.wav, group: no}\n"
        "- {path: d.wav, group: 010}\n- e.wav\n"
    )
    assert groups(tmp_path / "set.yaml") == {
        "a.wav": "010",
        "b.wav": "8",
        "c.wav": "no",
        "d.wav": "010",
        "e.wav": "e.wav",
    }
    assert listed_files(tmp_path / "set.yaml")[0].path == tmp_path / "raw" / "a.wav"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a manifest"),
        ("noises: [white]", "not a manifest"),
        ("files: []", "at least 1"),
        ("files: [a.wav", "flow sequence"),
        ("files: [{path: a.wav, grup: x}]", "did you mean 'group'"),
        ("files: [{path: a.wav, sha256: abc}]", "sha256"),
        ("files: [a.wav, {path: ./a.wav, group: x}]", "a.wav is listed twice"),
        ("files: [a.wav]\nfiles: [b.wav]", "given twice"),
        ("files: [a.wav, gone.wav]", "1 of its 2 files not found.*gone.wav"),
    ],
)
def test_a_bad_manifest_is_refused_in_one_line(tmp_path, text, cause):
    lay_out(tmp_path, "a.wav")
    (tmp_path / "set.yaml").write_text(text)
    with pytest.raises(PpoError, match=rf"^\S*set.yaml: [^\n]*{cause}[^\n]*$"):
        listed_files(tmp_path / "set.yaml")


def test_an_oversized_manifest_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(manifest, "MAX_BYTES", 5)
    (tmp_path / "set.yaml").write_text("files: [a.wav]")
    with pytest.raises(PpoError, match="at most 5 bytes"):
        listed_files(tmp_path / "set.yaml")


@pytest.mark.parametrize("path", sorted(MANIFESTS.glob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_manifests_say_where_they_come_from(path):
    shipped = load_manifest(path)
    assert shipped.origin and shipped.licence and shipped.credit


def test_the_urmp_manifest_agrees_with_the_layout(tmp_path):
    entries = load_manifest(MANIFESTS / "urmp.yaml").files
    assert (len(entries), len({Path(entry.path).parent for entry in entries})) == (149, 44)
    lay_out(tmp_path, *(entry.path for entry in entries))
    assert groups(tmp_path) == {Path(entry.path).name: entry.group for entry in entries}

import pytest

from ppo.data.manifest import listed_files, load_manifest
from ppo.shipped import MANIFESTS
from tests.data.test_manifest import lay_out


@pytest.fixture
def folder(tmp_path):
    lay_out(tmp_path / "raw", "ann/1.wav", "ann/2.wav", "010/3.wav", "[b]é: #/4.wav")
    (tmp_path / "raw" / "ann" / "1.atr").write_bytes(b"notes")
    return tmp_path / "raw"


@pytest.mark.parametrize("place", ["raw/set.yaml", "set.yaml", "lists/set.yaml"])
def test_a_written_manifest_stands_for_its_folder(ppo, folder, place):
    manifest = folder.parent / place
    assert "4 recordings in 3 groups" in ppo("check", manifest, "--data", folder, "--write").stdout
    assert [(file.path.resolve(), file.group) for file in listed_files(manifest)] == [
        (file.path, file.group) for file in listed_files(folder)
    ]
    done = ppo("check", manifest)
    assert done.returncode == 0 and "5 match their checksums" in done.stdout


def test_missing_and_changed_files_are_named_in_a_moved_copy(ppo, folder):
    manifest = folder.parent / "set.yaml"
    ppo("check", manifest, "--data", folder, "--write")
    copy = folder.rename(folder.parent / "copy")
    (copy / "ann" / "2.wav").unlink()
    (copy / "ann" / "1.atr").write_bytes(b"Notes")
    done = ppo("check", manifest, "--data", copy)
    assert done.stdout.splitlines() == ["missing  ann/2.wav", "changed  ann/1.atr: its checksum differs"]
    assert done.returncode == 1 and "1 missing and 1 changed" in done.stderr


def test_writing_keeps_an_existing_manifest(ppo, folder):
    (folder / "set.yaml").write_text("mine")
    done = ppo("check", folder / "set.yaml", "--write")
    assert done.returncode == 1 and (folder / "set.yaml").read_text() == "mine"


@pytest.mark.parametrize("inside", ["", "Dataset"])
def test_urmp_stems_have_their_rate_checked(ppo, tmp_path, inside):
    paths = [entry.path for entry in load_manifest(MANIFESTS / "urmp.yaml").files]
    lay_out(tmp_path / "Dataset", *paths)
    done = ppo("check", "urmp", "--data", tmp_path / inside)
    assert done.returncode == 0 and "149 have no checksum" in done.stdout
    lay_out(tmp_path / "Dataset", paths[0], rate_hz=16_000)
    (tmp_path / "Dataset" / paths[1]).write_bytes(b"")
    first, second = ppo("check", "urmp", "--data", tmp_path / inside).stdout.splitlines()
    assert first == f"changed  {paths[0]}: its rate is 16000 Hz, not 48000 Hz"
    assert second.startswith(f"changed  {paths[1]}")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["urpm"], "not a shipped manifest"),
        (["urmp"], "--data"),
        (["urmp", "--data", "nowhere"], "nowhere: no such folder"),
        (["set.txt", "--write"], "must end in .yaml"),
    ],
)
def test_bad_arguments_get_one_line(ppo, arguments, cause):
    done = ppo("check", *arguments)
    assert done.returncode == 1 and cause in done.stderr and len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("name", "place"), [("urmp-4800hz", "urmp"), ("ecg-clean", "ecg"), ("ecg-noise", "ecg"), ("field-noise", "noise")]
)
def test_the_benchmark_data_match_their_manifests(ppo, real_data, name, place):
    done = ppo("check", name, "--data", real_data / place)
    assert done.returncode == 0 and "no checksum" not in done.stdout

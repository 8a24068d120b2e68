"""At strength 0 a format's own library reads back the same. At any strength, only signal samples change."""

import numpy as np
import pytest

from ppo.io import find_signals, open_parts, write_parts
from tests.io.files import noise
from tests.io.saved import SAVED

pytestmark = pytest.mark.filterwarnings("ignore")
CLEAN = np.sin(np.arange(2000) / [[9], [14]])
NOISY = CLEAN + 0.2 * noise(2, 2000)


@pytest.mark.parametrize("name", SAVED)
def test_only_signal_samples_change(name, tmp_path, ppo):
    (make, read), folder = SAVED[name], tmp_path / "in"
    folder.mkdir()
    make(path := folder / name, NOISY)
    assert find_signals(folder) == [path]
    signals, rest = read(path)
    for strength in (0, 1):
        assert ppo("denoise", path, "-o", tmp_path / f"{strength}" / name, "--strength", strength).returncode == 0
    # The command may copy the file at strength 0, so its writer is held to the rule too.
    write_parts(tmp_path / "written" / name, [(part, part.blocks()) for part in open_parts(path)])
    for way in ("0", "written", "1"):
        new, new_rest = read(tmp_path / way / name)
        assert new_rest == rest
        for before, after, clean in zip(signals, new, CLEAN, strict=False):
            errors = [np.median(abs(one - clean[: len(one)])) for one in (before, after)]
            assert errors[1] < 0.5 * errors[0] if way == "1" else np.array_equal(before, after)


@pytest.mark.parametrize("name", [name for name in SAVED if name != "a.hea"])
@pytest.mark.parametrize("share", [0.01, 0.6])
def test_a_cut_file_gets_one_line_and_leaves_no_output(name, share, tmp_path, ppo):
    SAVED[name][0](path := tmp_path / name, NOISY)
    content = path.read_bytes()
    end = int(share * len(content)) | 1
    path.write_bytes(content[: content.index(b"\n", end) + 4 if path.suffix in (".csv", ".txt", ".lvm") else end])
    done = ppo("denoise", path, "-o", tmp_path / "out" / name)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1 and name in done.stderr
    assert not list(tmp_path.glob("out/*"))

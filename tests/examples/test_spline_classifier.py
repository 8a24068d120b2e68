import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "spline_classifier.py"


def test_the_spline_classifier_comes_close_to_bayes(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr("sys.argv", [str(EXAMPLE), str(tmp_path / "boundary.png")])
    runpy.run_path(str(EXAMPLE))
    line, spline, bayes = (float(row.split()[-1]) for row in capsys.readouterr().out.splitlines()[1:])
    assert spline < bayes + 0.015 < line - 0.02
    assert (tmp_path / "boundary.png").read_bytes().startswith(b"\x89PNG")

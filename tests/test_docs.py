import re
import runpy
import shlex
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

from ppo.cli import build_app
from ppo.study import Study, load_study
from ppo.training.checkpoint import export_checkpoint

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    return [block for page in PAGES for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)]


@pytest.mark.parametrize("line", [line for block in blocks("sh") for line in re.findall(r"^ppo .*", block, re.M)])
def test_each_command_has_the_options_that_the_manual_gives_it(line):
    _, name, *arguments = shlex.split(line.partition(" < ")[0], comments=True)
    assert get_command(build_app()).commands[name].make_context(name, arguments).params


@pytest.mark.parametrize("block", [b for b in blocks("yaml") if set(yaml.safe_load(b)) <= set(Study.model_fields)])
def test_each_study_in_the_manual_loads(block, tmp_path):
    (tmp_path / "study.yaml").write_text(block if "noises:" in block else f"noises: white\n{block}")
    assert load_study(tmp_path / "study.yaml").grid()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_reference_follows_the_docstrings():
    made = runpy.run_path(str(ROOT / "workflows/reference.py"))
    assert made["page"]() == made["PAGE"].read_text(), "run python workflows/reference.py"


def test_the_python_page_runs_from_top_to_bottom(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        if file := re.match(r"# (\w+\.py)", block):
            Path(file[1]).write_text(block)
        else:
            if "model.ckpt" in block:
                export_checkpoint(Path("model.safetensors"), Path("model.ckpt"))
            exec(block.replace("minutes=0.2", "epochs=1"), names)
    assert names["joint"](names["leads"].samples).shape == (60, 2, 1024)

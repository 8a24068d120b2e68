"""Write docs/reference.md from the docstrings of all that `ppo` exports: python workflows/reference.py"""

import ast
import inspect
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import ppo
from ppo.atomic import write_text

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
ORDER = (
    *("denoise", "load", "Filter", "LiveStream", "live_hum", "Denoiser", "fit", "make_model", "Signal"),
    *("run_study", "submit_study", "Run"),
    *("AddedNoise", "Pairs", "Recorrupted", "Objective", "Model", "Reach", "Recipe", "PpoError"),
)
INTERNAL = {"weights_at", "normalise", "on_normalised", "stream", "rate_ratio", "block_length", "part", "replaced"}
INTERNAL |= {"own_error_band", "offset_gain", "live_model", "with_relations", "any_length", "margins"}
INTERNAL |= {"continues_ends"}
"""Methods that only the package's own modules call."""
INTRODUCTION = """# Python reference

`workflows/reference.py` makes this page from the docstrings. [python.md](python.md) shows these in use, and the
[glossary](glossary.md) defines the terms.
"""


def page() -> str:
    sections = (_section(name) for name in sorted(ppo.__all__, key=ORDER.index))
    return "\n".join([INTRODUCTION, *(f"{block}\n" for section in sections for block in section if block)])


def _section(name: str) -> Iterator[str]:
    (node,) = ast.parse(inspect.getsource(getattr(ppo, name))).body
    assert isinstance(node, ast.ClassDef | ast.FunctionDef)
    methods = [item for item in node.body if isinstance(item, ast.FunctionDef)]
    call = node if isinstance(node, ast.FunctionDef) else next((m for m in methods if m.name == "__init__"), None)
    yield f"## {name}"
    yield f"`ppo.{name}({_parameters(call)})`" if call else ""
    yield from _blocks(ast.get_docstring(node) or "")
    if isinstance(node, ast.ClassDef):
        yield "\n".join(_fields(node))
    for method in methods:
        public = method.name == "__call__" or not (method.name.startswith("_") or method.name in INTERNAL)
        if public and (text := ast.get_docstring(method)):
            is_property = any(ast.unparse(decorator) == "property" for decorator in method.decorator_list)
            yield f"### `{name}.{method.name}{'' if is_property else f'({_parameters(method)})'}`"
            yield from _blocks(text)


def _parameters(function: ast.FunctionDef) -> str:
    """With their defaults. The docstring says more of each than its annotation does."""
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    return re.sub(r"^self(, )?", "", ast.unparse(function.args))


def _fields(node: ast.ClassDef) -> Iterator[str]:
    """The attributes that are followed by a docstring of their own."""
    for field, after in pairwise(node.body):
        if isinstance(field, ast.AnnAssign | ast.Assign) and isinstance(after, ast.Expr):
            target = field.target if isinstance(field, ast.AnnAssign) else field.targets[0]
            default = f" = {ast.unparse(field.value)}" if field.value else ""
            yield f"- `{ast.unparse(target)}{default}`: {ast.literal_eval(after.value)}"


def _blocks(docstring: str) -> Iterator[str]:
    """Markdown for each paragraph of a docstring in NumPy's style."""
    for paragraph in docstring.split("\n\n"):
        heading, underline, body = (*paragraph.split("\n", 2), "", "")[:3]
        if not underline.startswith("---"):
            yield paragraph
        elif heading == "Examples":
            yield f"```pycon\n{body}\n```"
        else:
            entries = (" ".join(entry.split()).split(" : ", 1) for entry in re.split(r"\n(?=\S)", body))
            rows = (f"| `{name}` | {meaning} |" for name, meaning in entries)
            yield "\n".join([f"| {heading.lower()} | meaning |", "|---|---|", *rows])


if __name__ == "__main__":
    write_text(PAGE, page())

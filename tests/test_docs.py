import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

from ketformer.estimators.registry import CLASSES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """Blocks marked `python` run, in order. Those marked `py` need something that a test cannot have."""
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    code = "\n".join(examples(page))
    if "import torch" in code:
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    exec(compile(code, page.name, "exec"), {"__name__": __name__})


def test_links_lead_somewhere():
    links = [
        (page, target) for page in PAGES for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [(page.name, target) for page, target in links if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+)\.md", PAGES[0].read_text("utf-8").partition("## Documentation")[2]))
    assert {page.stem for page in PAGES[1:] if not page.stem.startswith("api-")} - listed == {"index"}


@pytest.mark.parametrize("page", [page for page in PAGES if page.stem.startswith("api-")], ids=lambda page: page.name)
def test_the_api_shows_every_public_class_in_an_example(page):
    """`docs/conf.py` writes the examples of the estimators in the registry."""
    text = page.read_text("utf-8")
    if (name := text.split()[1]) == "ketformer.torch":
        pytest.importorskip("torch")
    module, code = import_module(name), "\n".join(examples(page))
    classes = {each for each in set(module.__all__) - set(CLASSES) if inspect.isclass(getattr(module, each))}
    if name == "ketformer":  # the others are on their own modules' pages
        classes = {each for each in classes if getattr(module, each).__module__ == name}
    assert classes
    assert classes - set(re.findall(r"\w+", code)) == set()
    assert f"automodule:: {name}\n" in text or classes <= set(re.findall(rf":: {name}\.(\w+)", text))

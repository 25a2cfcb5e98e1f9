"""The manual's examples run, its links resolve, and its reference is current."""

import doctest
import re

import pytest

from benchmarks import tables
from benchmarks.tables import PAGES
from napari_ldf.api import click, teaching, whole
from scripts import reference


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), names)


@pytest.mark.parametrize("module", [click, teaching, whole])
def test_docstring_examples(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_settings_reference_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.page()


def test_each_marked_result_has_one_place():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    names = [found[1] for found in tables.MARKED.finditer(text)]
    assert sorted(set(names)) == sorted(re.findall(r"<!-- /([\w-]+) -->", text))


def test_results_are_written_between_their_markers(tmp_path, capsys):
    page = tmp_path / "page.md"
    page.write_text("<!-- a -->old<!-- /a --> and <!-- b --><!-- /b -->, <!-- c -->1<!-- /c -->")
    tables.publish("a", tables.markdown(["x"], [[0.25]]))
    tables.publish("b", tables.cells([0.5, "\\1"]))
    tables.publish("d", "2")
    assert tables.write(capsys.readouterr().out, [page]) == ["d"]
    assert page.read_text() == (
        "<!-- a -->\n\n| x |\n| --- |\n| 0.250 |\n\n<!-- /a --> and "
        "<!-- b -->0.500 | \\1<!-- /b -->, <!-- c -->1<!-- /c -->"
    )


def test_the_architecture_page_names_files_that_exist():
    text = (tables.ROOT / "docs" / "architecture.md").read_text("utf-8")
    for name in re.findall(r"`([\w/]+/[\w.-]*)`", text):
        assert (tables.ROOT / name).exists() or (tables.ROOT / "src/napari_ldf" / name).exists()

"""The manual's examples run as they stand, its links lead somewhere, and its reference is current.

A page's examples share one namespace, top to bottom. One that needs a GPU is left out by a
first line of `# Needs a GPU`.
"""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MANUAL = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
OUTPUTS = runpy.run_path(str(ROOT / "scripts" / "paste_outputs.py"))
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    """Each is padded with blank lines, so that a traceback names the page's own line."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, found.start(1)) + found[1]
        for found in EXAMPLE.finditer(text)
        if not found[1].startswith("# Needs a GPU")
    ]


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", list(filter(examples, MANUAL)), ids=name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", OUTPUTS["PAGES"], ids=name)
def test_commands_print_what_the_page_shows(page):
    """Only each output's first line is compared, so that a score may move in its last digit."""

    def headlines(text):
        return [(line, shown.split("\n")[0]) for line, shown in OUTPUTS["STEP"].findall(text)]

    text = page.read_text(encoding="utf-8")
    assert any(shown for _, shown in headlines(text))
    assert headlines(OUTPUTS["with_outputs"](text)) == headlines(text), "If right, run `make docs`."


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "make_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["reference"](), "Run `make docs`."


def prose(page):
    text = page.read_text(encoding="utf-8")
    return re.sub(r"^```.*?^```", "", text, flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """Each is the file that it leads to, and the anchor or an empty text."""
    for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"\s]+)', prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page.resolve(), anchor


def test_every_link_leads_somewhere():
    dead = [
        f"{name(page)}: {target.name}#{anchor}"
        for page in MANUAL
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not dead, "\n".join(dead)


def test_every_page_is_linked_from_another():
    linked = {target for page in MANUAL for target, _ in links(page) if target != page.resolve()}
    pages = ROOT.glob("docs/**/*.md")
    assert [name(page) for page in pages if page.resolve() not in linked] == []

"""Every relative link in the manual and the studies, and every page that the code names, exists."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
STUDIES = [ROOT / "studies/README.md", *sorted(ROOT.glob("studies/*/README.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.S | re.M)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES + STUDIES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(page, link)] == []


def test_the_readme_links_every_page():
    readme = prose(PAGES[0])
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_index_links_every_study():
    index = prose(STUDIES[0])
    assert [page for page in STUDIES[1:] if f"]({page.parent.name}" not in index] == []


@pytest.mark.parametrize("name", ["README.md", "docs/results.md"])
def test_a_headline_figure_stands_in_a_study(name):
    def figures(text):
        return set(re.findall(r"\d+\.\d+", text))

    page = re.sub(r"^## Install$.*?^## ", "", prose(ROOT / name), flags=re.S | re.M)
    headlines = figures(page.partition("## Licence")[0])
    measured = figures(" ".join(prose(study) for study in STUDIES))
    assert headlines
    assert headlines - measured == set()


def test_comments_name_pages_that_exist():
    files = [ROOT / "params.yaml", ROOT / "pyproject.toml", *ROOT.glob("studies/*/*.yaml")]
    files += [*ROOT.glob("pipeline/**/*.py"), *ROOT.glob("pipeline/**/*.md"), *ROOT.glob("studies/*.py")]
    named = {name for file in files for name in re.findall(r"docs/[\w-]+\.md", file.read_text("utf-8"))}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []

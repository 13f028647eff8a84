"""The pages, in a real browser."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

import docstrata
from docstrata.explain.pages import explanation_page
from tests.corpora import reviews
from tests.programs import chromium

HOSTILE = "The <script>document.title='run'</script> soup & {{7*7}} was <b>superb</b>. " + "w" * 150

CONTRAST = """() => {
  const pen = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
  const luminance = (...layers) => {
    for (const colour of layers) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
    const pixel = [...pen.getImageData(0, 0, 1, 1).data];
    const [r, g, b] = pixel.map(value => ((value / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const card = getComputedStyle(document.querySelector("article")).backgroundColor;
  return ["article .s5", "article .about"].map(selector => {
    const style = getComputedStyle(document.querySelector(selector));
    const ratio = luminance(style.color) / luminance(card, style.backgroundColor);
    return Math.max(ratio, 1 / ratio);
  });
}"""


@pytest.fixture(scope="module")
def visit():
    executable = chromium()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)

        @contextmanager
        def open_page(path, width=360, scheme="light"):
            page, requests = (
                browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme, offline=True),
                [],
            )
            page.on("request", lambda request: requests.append(request.url))
            page.goto(path.as_uri())
            yield page
            assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            page.close()

        yield open_page
        browser.close()


@pytest.fixture(scope="module")
def explained(model_folder, tmp_path_factory):
    explanations = list(docstrata.load(model_folder).explain_all([HOSTILE, "", *reviews(198, seed=2)[0]]))
    explanations[0].true_label = "<img src=x>"
    path = tmp_path_factory.mktemp("page") / "why.html"
    path.write_text(explanation_page(explanations), encoding="utf-8")
    return path, explanations


@pytest.mark.parametrize(("width", "scheme"), [(360, "dark"), (1200, "light")])
def test_200_documents_are_whole_and_readable(visit, explained, width, scheme):
    path, explanations = explained
    with visit(path, width, scheme) as page:
        shown = page.evaluate(
            "[...document.querySelectorAll('article')]"
            ".map(each => [...each.querySelectorAll('.text')].map(text => text.textContent).join(''))"
        )
        assert shown == [each.text for each in explanations]
        assert page.locator("script, img, .text b").count() == 0
        assert "<img src=x>" in page.locator("h3").first.inner_text()
        assert min(page.evaluate(CONTRAST)) >= 4.5
        # Direction does not rest on colour alone.
        lines = [
            page.locator(f".{side}").first.evaluate("e => getComputedStyle(e).borderBottomStyle")
            for side in ("for", "against")
        ]
        assert lines == ["solid", "dotted"]


def test_each_arc_joins_a_clause_to_its_head(visit, explained):
    path, explanations = explained
    with visit(path) as page:
        article, units = page.locator("#document-3"), explanations[2].units
        tops = [unit.bounding_box()["y"] for unit in article.locator(".unit").all()]
        drawn = set()
        for arc in article.locator(".arc").all():
            box = arc.bounding_box()
            ends = [sum(top <= y for top in tops) - 1 for y in (box["y"], box["y"] + box["height"])]
            drawn.add(tuple(ends if "down" in arc.get_attribute("class") else ends[::-1]))
        assert drawn == {(unit.head, index) for index, unit in enumerate(units) if unit.head >= 0} != set()
        assert article.locator(".root").count() == 1


def test_the_report_shows_scores_and_every_figure(visit, model_folder):
    with visit(model_folder / "report.html") as page:
        assert page.locator("#scores tr th:first-child").all_inner_texts() == [
            "Model",
            "strata",
            "its network alone",
            "best linear",
            "NB-SVM",
            "majority",
        ]
        members = page.locator("#leaderboard tr th:first-child").all_inner_texts()
        assert sorted(members) == ["Member", "network", "ngrams", "stack"]
        drawn = page.evaluate(
            "[...document.images].filter(image => image.naturalWidth).map(image => image.alt.split(' ')[0])"
        )
        assert drawn == ["learning", "confusion", "calibration", "precision", "attention", "attention", "map"]

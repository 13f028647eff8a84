"""Self-contained HTML pages: no script, no network, and every text escaped."""

import base64
import html
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from docstrata.corpus.tables.decoding import without_surrogates
from docstrata.evaluation.metrics import show_number
from docstrata.explain.layout import lay_out
from docstrata.explain.reasons import Reasons


def _signed(value: float, decimals: int = 2) -> str:
    return f"{value:+z,.{decimals}f}".replace("-", "−")


_TEMPLATES = Environment(
    loader=PackageLoader("docstrata.explain"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "percent": "{:.1%}".format,
    "thousands": "{:,}".format,
    "signed": _signed,
    "number": lambda value: show_number(value).replace("-", "−"),
    "png": lambda image: "data:image/png;base64," + base64.b64encode(image).decode(),
}


def explanation_page(explanations: Sequence[Reasons]) -> str:
    return _render("explanations.html", explanations)


def report_page(mistakes: Sequence[Reasons], **content: Any) -> str:
    return _render("report.html", mistakes, **content)


def review_page(
    rows: Sequence[dict[str, Any]], explanations: Sequence[Reasons], doubted: int, labelled: int
) -> str:
    """`rows` are those of `docstrata review`, each with the explanation of its suggestion."""
    return _render("review.html", explanations, reviewed=rows, doubted=doubted, labelled=labelled)


def trial_page(
    labels: Sequence[str],
    text: str = "",
    prediction: dict[str, Any] | None = None,
    explanations: Sequence[Reasons] = (),
    refusal: str | None = None,
) -> str:
    """The server's form, above as much of an answer as there is."""
    return _render(
        "trial.html", explanations, labels=labels, text=text, prediction=prediction, refusal=refusal
    )


def notebook_frame(explanation: Reasons) -> str:
    """A frame keeps the page's styles and the notebook's apart. With no script, its height is a guess."""
    lines = sum(1 + (unit.end - unit.start) // 70 for unit in explanation.units) + len(explanation.others)
    return (
        f'<div style="height:{min(24 + 2 * lines, 44)}em;font-size:16px;resize:vertical;overflow:hidden">'
        '<iframe sandbox title="An explanation" style="width:100%;height:100%;border:0" '
        f'srcdoc="{html.escape(explanation_page([explanation]))}"></iframe></div>'
    )


def _render(template: str, explanations: Sequence[Reasons], **content: Any) -> str:
    page = _TEMPLATES.get_template(template).render(layouts=list(map(lay_out, explanations)), **content)
    return without_surrogates(page)

"""All plots share a style, in which series differ in line and marker as well as in colour.

A figure for the report is WIDTH inches wide and has no text under 10 points, so that a phone can show it.
"""

import io
import textwrap
import warnings
from collections.abc import Callable
from functools import wraps

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

BLUE = "#0072b2"
ORANGE = "#d55e00"
GREY = "#777777"
# These three are in inches.
WIDTH = 4
HEIGHT = 3.8
LINE = 0.17  # of text
POINTS_PER_INCH = 72
_STYLE = {
    "text.parse_math": False,  # a label such as $5 is text
    "font.size": 10,
    "figure.titlesize": 11,
    "svg.fonttype": "none",  # the browser draws the text, and has fonts for scripts that matplotlib lacks
    "svg.hashsalt": "docstrata",
    "legend.columnspacing": 1,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def as_image(draw: Callable[..., Figure]) -> Callable[..., bytes]:
    """Make a function that draws a figure return it as PNG, or with `svg=True`, as SVG.

    The image holds no date, so that the same results give the same bytes.
    """

    @wraps(draw)
    def render(*arguments: object, svg: bool = False, **keywords: object) -> bytes:
        buffer = io.BytesIO()
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing from")  # the page's tables name every class
            figure = draw(*arguments, **keywords)
            if svg:
                figure.savefig(buffer, format="svg", dpi=175, metadata={"Creator": None, "Date": None})
            else:
                figure.savefig(buffer, format="png", dpi=175, metadata={"Software": None})
        return buffer.getvalue()

    return render


def points_wide(text: str) -> float:
    """Measure one line of text in the figures' font."""
    return text_to_path.get_text_width_height_descent(text, FontProperties(), ismath=False)[0]


def wrapped(text: str, inches: float) -> str:
    """Break a text into lines of at most that width, without the characters that SVG forbids."""
    text = "".join(character if character.isprintable() else " " for character in text)
    most_points = POINTS_PER_INCH * inches
    line_length = max(len(text), 1)
    while True:
        lines = textwrap.wrap(text, line_length)
        widest = max(map(points_wide, lines), default=0)
        if widest <= most_points:
            return "\n".join(lines)
        line_length = min(line_length - 1, int(line_length * most_points / widest) + 1)


def count_lines(*texts: str) -> int:
    """Count the lines that these texts take together."""
    return sum(1 + text.count("\n") for text in texts)

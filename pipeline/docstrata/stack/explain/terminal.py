"""An explanation as a few lines of text. Signs and words carry every cue, and colour only repeats them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from rich.text import Text

from docstrata.stack.explain.layout import Layout, lay_out
from docstrata.stack.explain.readings import Reading
from docstrata.stack.explain.reasons import Reasons
from docstrata.targets.evaluation.metrics import show_number

LISTED_UNITS, LISTED_UNITS_OF_SEVERAL_LABELS, LISTED_LABELS = 8, 3, 2
UNIT_CHARACTERS, NAME_CHARACTERS = 88, 40

# Control characters, those that reverse the direction of writing, and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: Any, longest: int = NAME_CHARACTERS) -> str:
    """On one line, with whatever a terminal would obey written as an escape."""
    line = _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], " ".join(str(value).split()))
    return line if len(line) <= longest else line[: longest - 3] + "..."


def said(reading: Reading) -> str:
    """What a unit says alone, as in "pos 91%"."""
    names = ", ".join(printable(name.replace("−", "-")) for name in reading.names[:LISTED_LABELS])
    more = ", ..." * (len(reading.names) > LISTED_LABELS)
    return names + more + ("" if reading.chance is None else f" {reading.chance:.0%}")


def explanation_text(explanation: Reasons) -> Text:
    layout, lines = lay_out(explanation), [_heading(explanation)]
    if not explanation.words:
        lines.append(Text("  This text has no words, so the prediction is only the model's prior."))
    elif explanation.labels is None:
        lines += (Text("  ") + line for line in _reasons(layout, LISTED_UNITS))
    else:
        for each in (layout, *layout.others):
            label, confidence = each.explanation.label, each.explanation.confidence
            verdict = "given" if label in explanation.labels else "not given"
            lines.append(Text.assemble("  ", (printable(label), "bold"), f": {confidence:.1%}, {verdict}"))
            lines += (Text("    ") + line for line in _reasons(each, LISTED_UNITS_OF_SEVERAL_LABELS))
    return Text("\n").join(lines)


def _heading(explanation: Reasons) -> Text:
    names = [] if explanation.row is None else [f"Row {explanation.row}"]
    if explanation.id not in (None, str(explanation.row)):
        names.append(printable(explanation.id, UNIT_CHARACTERS))
    place = f"{', '.join(names)}: predicted " if names else "Predicted "
    if explanation.value is not None:
        assert explanation.low is not None and explanation.high is not None
        answer = show_number(explanation.value)
        rest = f" (80% interval: {show_number(explanation.low)} to {show_number(explanation.high)})"
    elif explanation.labels is not None:
        answer, rest = _listed(explanation.labels), _runner_up(explanation, len(explanation.labels))
    else:
        answer = printable(explanation.label)
        rest = f", {explanation.confidence:.1%}{_runner_up(explanation, 1)}"
    return Text.assemble(place, (answer, "bold"), rest, _truth(explanation))


def _runner_up(explanation: Reasons, n_given: int) -> str:
    """The likeliest label of those not given."""
    given = set(map(str, [explanation.label] if explanation.labels is None else explanation.labels))
    ranked = sorted(explanation.probabilities.items(), key=lambda pair: -pair[1])
    others = [pair for pair in ranked if pair[0] not in given]
    if len(others) > len(ranked) - n_given:  # Python spells a typed label otherwise, as 1.0 for "1"
        others = ranked[n_given:]
    return f" (runner-up: {printable(others[0][0])}, {others[0][1]:.1%})" if others else ""


def _truth(explanation: Reasons) -> str:
    if explanation.true_value is not None:
        return f"; true value: {show_number(explanation.true_value)}"
    if explanation.true_labels is not None:
        return f"; true labels: {_listed(explanation.true_labels)}"
    return "" if explanation.true_label is None else f"; true label: {printable(explanation.true_label)}"


def _listed(labels: Iterable[Any]) -> str:
    return ", ".join(map(printable, labels)) or "no label"


def _reasons(layout: Layout, most_units: int) -> Iterator[Text]:
    """The strongest words, then the strongest units in the order of the text."""
    explanation = layout.explanation

    def signed(contribution: float) -> Text:
        colour = "cyan" if contribution > 0 else "red" if contribution < 0 else ""
        return Text.assemble((f"{contribution:+z,.{layout.decimals}f}", colour))

    sides = ("For", "Against") if explanation.value is None else ("Up", "Down")
    for side, strongest_words in zip(sides, (layout.strongest_for, layout.strongest_against), strict=True):
        words = {
            each.text: each.contribution
            for each in strongest_words
            if round(each.contribution, layout.decimals)
        }
        if words:
            listed = (Text(f"{printable(word)} ") + signed(push) for word, push in words.items())
            yield Text(f"{side}: ") + Text(", ").join(listed)
    units = [(row.unit, row.reading) for row in layout.rows]
    strongest = sorted(units, key=lambda pair: -abs(pair[0].contribution))[:most_units]
    width = max(len(signed(unit.contribution)) for unit, _ in strongest)
    for unit, reading in sorted(strongest, key=lambda pair: pair[0].start):
        number = signed(unit.contribution)
        number.align("right", width)
        line = number + "  " + printable(explanation.text[unit.start : unit.end], UNIT_CHARACTERS)
        yield line.append(f"  [alone: {said(reading)}]", "dim") if reading else line
    if left_out := len(explanation.units) - len(strongest):
        noun = "sentence" if explanation.units[0].head is None else "clause"
        yield Text.assemble((f"and {left_out:,} weaker {noun}{'s' * (left_out > 1)}", "dim"))

"""What each unit says when it is read alone, in a word or a number."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from docstrata.corpus.labels import as_numbers
from docstrata.stack.explain.reasons import Reasons
from docstrata.targets.evaluation.metrics import show_number

# A label counts once its probability is this far on the way from an even share to certainty.
CLEAR_LEAD = 0.2
# A rating or a number counts once it is this share of the scale, or of the interval, from the middle.
CLEAR_GAP = 0.15


Tone = Literal["agrees", "differs", "high", "low"]  # the first two: with the label explained


class Reading(NamedTuple):
    names: list[str]  # labels, or one number
    tone: Tone
    chance: float | None = None  # of a single label


def read_alone(explanation: Reasons) -> list[Reading | None]:
    """None for a unit that says nothing clear."""
    labels, ratings = list(explanation.probabilities), None
    if explanation.labels is None and len(labels) > 2:
        ratings = as_numbers(labels)
    explained = spelling(explanation, explanation.label)

    def read(scores: dict[str, float]) -> Reading | None:
        if explanation.value is not None:
            width = (explanation.high or 0) - (explanation.low or 0)
            return _on_scale(next(iter(scores.values())), explanation.sources.get("prior", 0), width)
        if ratings:
            mean = sum(rating * scores[label] for rating, label in zip(ratings, labels, strict=True))
            return _on_scale(mean, sum(ratings) / len(ratings), max(ratings) - min(ratings))
        likeliest, even = max(scores, key=scores.__getitem__), 1 / len(scores)
        if explanation.labels is not None:
            names = [label for label, chance in scores.items() if chance >= 0.5]
        else:
            names = [likeliest] if scores[likeliest] >= even + CLEAR_LEAD * (1 - even) else []
        tone: Tone = "agrees" if explained in names else "differs"
        return Reading(names, tone, scores[likeliest] if len(names) == 1 else None) if names else None

    return [read(unit.scores) if unit.scores else None for unit in explanation.units]


def tally(readings: Iterable[Reading | None], explanation: Reasons) -> list[tuple[Reading, int]]:
    """How many units say each label, or are high or low, commonest first after the label explained."""
    explained = spelling(explanation, explanation.label)
    counts = Counter[tuple[str, Tone]](
        (name, each.tone if name == explained or each.tone != "agrees" else "differs")
        for each in filter(None, readings)
        for name in ([each.tone] if each.tone in ("high", "low") else each.names)
    )
    ranked = [(Reading([name], tone), count) for (name, tone), count in counts.most_common()]
    return sorted(ranked, key=lambda pair: pair[0].tone != "agrees")


def spelling(explanation: Reasons, label: object) -> str:
    """A label as `probabilities` names it. Python may spell a typed one otherwise, as 1.0 for "1"."""
    if str(label) in explanation.probabilities or not isinstance(label, int | float):
        return str(label)
    return next((name for name in explanation.probabilities if as_numbers([name]) == [label]), str(label))


def _on_scale(value: float, middle: float, width: float) -> Reading | None:
    if abs(value - middle) <= CLEAR_GAP * width:
        return None
    return Reading([show_number(value).replace("-", "−")], "high" if value > middle else "low")

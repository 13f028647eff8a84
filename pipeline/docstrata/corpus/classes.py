"""A label column in which each document has one class."""

from collections import Counter
from collections.abc import Iterator

from docstrata.corpus.labels import LabelColumn, listed_labels, merge_labels, sort_labels
from docstrata.corpus.tables.limits import MOST_CLASSES
from docstrata.corpus.tables.records import listing

DOMINANT_SHARE = 0.95
# With fewer documents than this, labels that never repeat say little about the column.
_ENOUGH_TO_JUDGE = 20
# With more labels than this for each document, the column names documents and not classes.
_ID_SHARE = 0.8
_ENOUGH_TO_TRAIN = 40


def sole_label(spelling: str) -> str | None:
    """A list of one is that label, and an empty list is none."""
    listed = listed_labels(spelling)
    return spelling if listed is None or len(listed) > 1 else next(iter(listed), None)


def read_classes(spellings: Counter[str]) -> LabelColumn:
    labels = {each: label for each in spellings if (label := sole_label(each))}
    uses, classes = Counter[str](), Counter[str]()
    for each, label in labels.items():
        uses[label] += spellings[each]
    names = merge_labels(uses)
    for label, count in uses.items():
        classes[names[label]] += count
    cells = {each: names[label] for each, label in labels.items()}
    counts = {name: classes[name] for name in sort_labels(classes)}
    return LabelColumn("label", cells, counts, list(_problems(classes)), _refusal(classes))


def too_few(documents: int) -> Iterator[str]:
    if documents < _ENOUGH_TO_TRAIN:
        yield f"{documents} labelled documents are too few to learn from or to score on reliably; label more."


def stray_stops(labels: Counter[str]) -> Iterator[str]:
    if dotted := [name for name in labels if name.endswith(".") and name[:-1] in labels]:
        yield f"A final full stop makes these labels classes of their own: {listing(dotted)}."


def _refusal(classes: Counter[str]) -> str | None:
    if len(classes) == 1:
        return (
            f"Every document has the label {listing(classes)}, and training needs at least two "
            "classes; add examples of another class, or check --label."
        )
    are_ids = classes.total() >= _ENOUGH_TO_JUDGE and len(classes) > _ID_SHARE * classes.total()
    if are_ids or len(classes) > MOST_CLASSES:
        return (
            f"{classes.total():,} documents have {len(classes):,} different labels, but classes must "
            f"repeat and number at most {MOST_CLASSES:,}; name a column of classes with --label."
        )
    return None


def _problems(classes: Counter[str]) -> Iterator[str]:
    if len(classes) < 2:
        return
    yield from too_few(documents := classes.total())
    if documents >= _ENOUGH_TO_JUDGE and len(classes) > documents / 2:
        yield (
            f"{documents:,} documents have {len(classes):,} different labels; "
            "check that --label names a column of classes."
        )
    elif lone := [name for name, count in classes.items() if count == 1]:
        yield f"Classes with only one example cannot be both learned and tested: {listing(lone)}."
    yield from stray_stops(classes)
    [(largest, count)] = classes.most_common(1)
    if count / documents >= DOMINANT_SHARE:
        yield (
            f"{count / documents:.0%} of the documents are {largest!r}; class weights help the other "
            "classes: set train.class_weights=balanced."
        )

"""Which target a label column holds. Where that is in doubt, a problem says what was chosen."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from docstrata.corpus.classes import read_classes
from docstrata.corpus.labels import LabelColumn, Sample, listed_labels
from docstrata.corpus.screening import Screening, screen
from docstrata.corpus.tables import DocumentSource
from docstrata.corpus.tables.numbers import MOST_FRACTIONAL_RATINGS, MOST_WHOLE_RATINGS, parse_numbers
from docstrata.corpus.tables.records import listing
from docstrata.targets import TARGETS
from docstrata.targets.number_cells import MOST_UNREADABLE, read_numbers
from docstrata.targets.tag_cells import find_separator, read_tags, recombination, split

FEW_DOCUMENTS = 30

log = logging.getLogger(__name__)


def screen_as(
    batches: Callable[[], Iterable[pa.Table]], target: str, language: str, source: DocumentSource | None
) -> Screening:
    """The target and the language may be auto. What the source's reader noticed is added."""
    has_tag_columns = bool(source and source.tag_columns)
    screening = screen(batches, language, partial(read_labels, target, has_tag_columns=has_tag_columns))
    if source is None:
        return screening
    skipped = dict(sorted((source.skipped + Counter(screening.skipped)).items()))
    return replace(screening, skipped=skipped, problems=[*source.problems, *screening.problems])


def read_labels(
    asked: str, spellings: Counter[str], sample: Sample, has_tag_columns: bool = False
) -> LabelColumn:
    """`asked` is data.target. An empty list may mean "not labelled yet", but a row of zeros is an answer."""
    if asked != "auto":
        return replace(TARGETS[asked].read_column(spellings), target=asked)
    sizes = {len(listed) for each in spellings if (listed := listed_labels(each)) is not None}
    if max(sizes, default=0) > 1 or (0 in sizes and has_tag_columns):
        return read_tags(spellings)
    values = parse_numbers(spellings).values
    if _are_numbered_tags(spellings):
        column = _classes_or_tags(spellings).doubted("If the commas are decimal commas, add --target number.")
    elif values and sum(map(spellings.__getitem__, values)) >= (1 - MOST_UNREADABLE) * spellings.total():
        column = _classes_or_number(spellings, values, sample)
    else:
        column = _classes_or_tags(spellings)
    doubt = (
        "An empty list is read as not yet labelled; if it means that no label applies, add --target labels."
    )
    return column.doubted(doubt) if 0 in sizes and column.target == "label" else column


def _are_numbered_tags(spellings: Counter[str]) -> bool:
    """As in 23,27. Beside decimal commas, whole numbers are rarer, or the fractions are only halves."""
    whole = {each for each in spellings if each.isdecimal()}
    joined = [each.split(",") for each in spellings if "," in each]
    return (
        sum(map(spellings.__getitem__, whole)) > 0.3 * spellings.total()
        and len({parts[-1] for parts in joined}) > 3
        and sum(whole.issuperset(parts) for parts in joined) > 0.7 * len(joined)
    )


def _classes_or_tags(spellings: Counter[str]) -> LabelColumn:
    if (separator := find_separator(spellings)) is None:
        return read_classes(spellings)
    divided = [each for each, _ in spellings.most_common() if len(split(each, separator)) > 1]
    if recombination(spellings, separator) > 0.5:
        choice = (
            f"Cells such as {listing(divided[:1])} are read as several labels; --target label keeps them "
            "whole."
        )
        if separator == ",":
            return read_tags(spellings).doubted(choice)
        log.info("%s", choice)
        return read_tags(spellings)
    column = read_classes(spellings)
    if separator in ",#" and not any(
        part in spellings for each in divided for part in split(each, separator)
    ):
        return column
    return column.doubted(
        f"Cells such as {listing(divided[:1])} are read as one label; --target labels splits them."
    )


def _classes_or_number(spellings: Counter[str], values: dict[str, float], sample: Sample) -> LabelColumn:
    distinct, documents = set(values.values()), spellings.total()
    are_whole = all(map(float.is_integer, distinct))
    seldom_repeat = len(distinct) > 0.8 * documents
    are_few = len(distinct) <= (MOST_WHOLE_RATINGS if are_whole else MOST_FRACTIONAL_RATINGS)
    are_row_numbers = are_whole and seldom_repeat and max(distinct) - min(distinct) <= 1.1 * documents
    as_classes = (
        f"The {len(distinct):,} different numbers are read as classes; if they are scores, add --target "
        "number."
    )
    if are_few and (are_whole or not seldom_repeat):
        column = read_classes(spellings)
        return column.doubted(as_classes) if len(distinct) > MOST_FRACTIONAL_RATINGS else column
    if (
        are_row_numbers
        or any(re.fullmatch(r"0\d+", each.strip()) for each in values)
        or _are_codes(sample, values)
    ):
        return read_classes(spellings).doubted(as_classes)
    as_number = (
        f"The {len(distinct):,} different labels are read as a number; --target label makes them classes."
    )
    if are_whole:
        return read_numbers(spellings).doubted(as_number)
    log.info("%s", as_number)
    return read_numbers(spellings)


def _are_codes(sample: Sample, values: dict[str, float]) -> bool:
    """Texts that are alike share a class's code exactly. Their scores are only near each other."""
    known = [(text, values[spelling]) for text, spelling in sample if spelling in values]
    distinct, ranks = np.unique([value for _, value in known], return_inverse=True)
    if len(known) < FEW_DOCUMENTS or len(distinct) > len(known) / 1.5:
        return False
    from sklearn.feature_extraction.text import TfidfVectorizer  # it takes a second to import

    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 4), sublinear_tf=True)
    rows = vectorizer.fit_transform(text for text, _ in known)
    likeness = (rows @ rows.T).toarray()
    np.fill_diagonal(likeness, -1)
    gaps, by_chance = np.abs(ranks - ranks[likeness.argmax(1)]), np.abs(np.subtract.outer(ranks, ranks))
    # Against chance, since one score, such as 0, may be very common.
    expected = [len(known) * np.mean(by_chance == gap) for gap in (0, 1)]
    same, adjacent = ((np.sum(gaps == gap) + 2) / (expected[gap] + 2) for gap in (0, 1))
    misses_are_near = (gaps > 0).any() and gaps[gaps > 0].mean() < 0.4 * by_chance.mean()
    return same > 2.5 * max(adjacent, 1) and not misses_are_near

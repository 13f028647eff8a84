"""Which columns hold the text and the labels: as the user says, or else by name, or else by content."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from docstrata.corpus.tables.names import ID_NAMES, LABEL_NAMES, PARTS, SPLIT_NAMES, TEXT_NAMES, name_key
from docstrata.corpus.tables.options import LabelUse, TableOptions
from docstrata.corpus.tables.records import Record, Records, is_full_sample, listing
from docstrata.system.errors import UserError

log = logging.getLogger(__name__)

# A run of letters between spaces or marks. Where a script has no spaces, two characters make a word.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{1,2}|(?<!\S)\W{0,3}[^\W\d_]")
_PROSE_WORDS = 2
_LABEL_WORDS = 5
# How many times wordier than any other column the text must be.
_CLEAR_LEAD = 3
_SMALL_SAMPLE = 20


@dataclass(frozen=True)
class Columns:
    text: tuple[str, ...]
    label: str | None
    id: str | None
    split: str | None
    group: str | None
    keep: dict[str, str]  # as the user asked for it -> as the file has it


@dataclass(frozen=True)
class _Profile:
    """What a sample says about one column."""

    words: float  # in the average value
    repeats: bool  # few short values, as a column of classes has
    constant: bool
    holds_parts: bool


def choose_columns(
    records: Records, sample: Sequence[Record], name: str, options: TableOptions, labels: LabelUse
) -> Columns:
    def find(wanted: str, option: str) -> str:
        if (column := _match(wanted, records.columns)) is None:
            raise UserError(
                f"{name} has no column {wanted!r}; give {option} one of {listing(records.columns)}."
            )
        return column

    def ask(problem: str, option: str) -> UserError:
        return UserError(
            f"{problem} in {name}; name one with {option}. Its columns are {listing(records.columns)}."
        )

    text = tuple(find(wanted, "--text") for wanted in options.text)
    label = find(options.label, "--label") if options.label and labels != "ignored" else None
    identifier = find(options.id, "--id") if options.id else records.id_column
    split = find(options.split, "--split") if options.split else None
    group = find(options.group, "--group") if options.group else None
    keep = {wanted: find(wanted, "--keep") for wanted in options.keep}
    if label in text:
        raise UserError(f"The column {label!r} cannot be both text and label; change --text or --label.")
    if label and label == group:
        raise UserError(f"The column {label!r} cannot be both label and group; change --label or --group.")

    taken = {*text, label, identifier, split, group}
    free = {column: _profile(column, sample) for column in records.columns if column not in taken}
    if not text:
        preferred = [_match(wanted, list(free)) for wanted in options.prefer_text]
        text = tuple(filter(None, preferred)) if all(preferred) else ()
    if not text:
        found = _text_candidates(free)
        if len(found) != 1:
            problem = "More than one column could be the text" if found else "No column of text is found"
            raise ask(problem, "--text")
        text = (found[0],)
        if len(options.prefer_text) > 1 and len(records.columns) > 1:
            log.warning(
                "The model was trained on %s, but only %r is read.", listing(options.prefer_text), *text
            )

    free = {column: profile for column, profile in free.items() if column not in text}
    if label is None and labels != "ignored":
        found = _named_labels(free, options.prefer_label)
        if not found and labels == "required":
            if group and _named_labels({group: _profile(group, sample)}, options.prefer_label):
                raise ask(f"The likeliest label column, {group!r}, is the --group", "--label")
            found = _repeating_columns(free, sample)
        if len(found) == 1:
            label = found[0]
        elif labels == "required":
            problem = "More than one column could be the label" if found else "No label column is found"
            raise ask(problem, "--label")

    if records.columns != ["text"]:
        log.info("Text: %s.%s", listing(text), f" Labels: {label!r}." if label else "")
    if labels == "required":
        _mention_unused({column: free[column] for column in free if column != label}, options)
    return Columns(text, label, identifier, split, group, keep)


def _mention_unused(unused: dict[str, _Profile], options: TableOptions) -> None:
    prose = [
        column for column, profile in unused.items() if profile.words >= _PROSE_WORDS and not profile.repeats
    ]
    if prose and not (options.text or options.prefer_text):
        log.info("Text that is not used: %s; repeat --text to join columns.", listing(prose))
    for column in unused:
        if not options.split and name_key(column) in SPLIT_NAMES:
            log.info("The column %r is not used; to follow that split, add --split %s.", column, column)


def _match(wanted: str, columns: list[str]) -> str | None:
    if wanted in columns:
        return wanted
    alike = [column for column in columns if name_key(column) == name_key(wanted)]
    return alike[0] if len(alike) == 1 else None


def _profile(column: str, sample: Sequence[Record]) -> _Profile:
    cells = (cells.get(column) for _, cells in sample)
    values = [cell.strip()[:1000] for cell in cells if isinstance(cell, str) and cell.strip()]
    words = fmean(len(_WORD.findall(value)) for value in values[:200]) if values else 0
    distinct = set(values)
    few = len(distinct) <= len(values) / 2 or len(distinct) < len(values) <= _SMALL_SAMPLE
    repeats = few and words <= _LABEL_WORDS
    holds_parts = repeats and all(name_key(value) in PARTS for value in distinct)
    return _Profile(words, repeats, len(distinct) == 1, holds_parts)


def _by_name(columns: Sequence[str], names: set[str]) -> list[str]:
    # A nested JSON key such as review.text is known by its last part.
    found = [column for column in columns if name_key(column) in names]
    return found or [column for column in columns if name_key(column.rpartition(".")[2]) in names]


def _text_candidates(free: dict[str, _Profile]) -> list[str]:
    plain_names, other_names = TEXT_NAMES
    if found := _by_name(list(free), plain_names):
        return found
    never_text = ID_NAMES.union(*LABEL_NAMES)
    columns = [column for column in free if name_key(column) not in never_text]
    prose = [column for column in columns if free[column].words >= _PROSE_WORDS]
    # A column called "document" or "email" may hold only file names or addresses.
    if found := _by_name(prose or columns, other_names):
        return found
    if not prose:
        return [column for column in columns if free[column].words and not free[column].repeats]
    most = max(free[column].words for column in prose)
    rivals = [column for column in prose if free[column].words * _CLEAR_LEAD > most]
    return [column for column in rivals if not free[column].repeats] or rivals


def _named_labels(free: dict[str, _Profile], preferred: str | None) -> list[str]:
    if preferred and (column := _match(preferred, list(free))):
        return [column]
    for names in LABEL_NAMES:
        if found := _by_name(list(free), names):
            return found
    return []


def _repeating_columns(free: dict[str, _Profile], sample: Sequence[Record]) -> list[str]:
    found = [column for column in free if free[column].repeats and not free[column].holds_parts]
    # Files are often sorted by label, so one value rules a column out only if the sample is the whole file.
    if not is_full_sample(sample):
        return [column for column in found if not free[column].constant] or found
    return found

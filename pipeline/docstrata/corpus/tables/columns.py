"""Which columns hold the text and the labels: as the user says, or else by name, or else by content."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from docstrata.corpus.tables.label_choice import LabelChoice, choose_labels, named_like_labels
from docstrata.corpus.tables.names import (
    ID_NAMES,
    LABEL_NAMES,
    SPLIT_NAMES,
    TEXT_NAMES,
    by_name,
    match_column,
    name_key,
)
from docstrata.corpus.tables.options import LabelUse, TableOptions
from docstrata.corpus.tables.profiles import Profile, profile_column
from docstrata.corpus.tables.records import Record, Records, is_full_sample, listing
from docstrata.system.errors import UserError

log = logging.getLogger(__name__)

_PROSE_WORDS = 2
# How many times wordier than any other column the text must be.
_CLEAR_LEAD = 3


@dataclass(frozen=True)
class Columns:
    text: tuple[str, ...]
    label: str | None
    id: str | None
    split: str | None
    group: str | None
    keep: dict[str, str]  # as the user asked for it -> as the file has it
    tags: tuple[str, ...] = ()  # 0/1 columns that stand in for the label column
    label_is_guess: bool = False
    doubts: tuple[str, ...] = ()


def choose_columns(
    records: Records, sample: Sequence[Record], name: str, options: TableOptions, labels: LabelUse
) -> Columns:
    def find(wanted: str, option: str) -> str:
        column = match_column(wanted, records.columns)
        nested = [column] if column else by_name(records.columns, {name_key(wanted)})
        if len(nested) != 1:
            raise UserError(
                f"{name} has no column {wanted!r}; give {option} one of {listing(records.columns)}."
            )
        return nested[0]

    def ask(problem: str, option: str) -> UserError:
        return UserError(
            f"{problem} in {name}; name one with {option}. Its columns are {listing(records.columns)}."
        )

    text = tuple(find(wanted, "--text") for wanted in options.text)
    label = find(options.label, "--label") if options.label and labels != "ignored" else None
    tags = tuple(find(wanted, "--label") for wanted in options.tag_columns if labels != "ignored")
    identifier = find(options.id, "--id") if options.id else records.id_column
    split = find(options.split, "--split") if options.split else None
    group = find(options.group, "--group") if options.group else None
    keep = {wanted: find(wanted, "--keep") for wanted in options.keep}
    for column in filter(None, (label, *tags)):
        if column in text:
            raise UserError(f"The column {column!r} cannot be both text and label; change --text or --label.")
        if column == group:
            raise UserError(
                f"The column {column!r} cannot be both label and group; change --label or --group."
            )

    taken = {*text, label, *tags, identifier, split, group}
    untaken = [column for column in records.columns if column not in taken]
    free = {column: profile_column(column, sample) for column in untaken if column not in records.bookkeeping}
    if not text:
        preferred = [match_column(wanted, untaken) for wanted in options.prefer_text]
        text = tuple(filter(None, preferred)) if all(preferred) else ()
    if not text:
        found = _text_candidates({column: free[column] for column in free if column not in records.answers})
        if len(found) != 1:
            problem = "More than one column could be the text" if found else "No column of text is found"
            raise ask(problem, "--text")
        text = (found[0],)
        if len(options.prefer_text) > 1 and len(records.columns) > 1:
            log.warning(
                "The model was trained on %s, but only %r is read.", listing(options.prefer_text), *text
            )

    free = {column: profile for column, profile in free.items() if column not in text}
    choice = LabelChoice([label] if label else [], tags, is_guess=False)
    if not (label or tags) and labels != "ignored":
        untaken = [column for column in untaken if column not in text]
        if trained := options.prefer_label and match_column(options.prefer_label, untaken):
            choice = LabelChoice([trained], is_guess=False)
        elif group and labels == "required" and _only_the_group_is_named(group, free, sample, options):
            raise ask(f"The likeliest label column, {group!r}, is the --group", "--label")
        else:
            required, is_whole = labels == "required", not is_full_sample(sample)
            choice = choose_labels(free, records.answers, options.prefer_tags, required, is_whole)
    label, tags = choice.columns[0] if len(choice.columns) == 1 else None, choice.tags
    if labels == "required" and not (label or tags):
        problem = "More than one column could be the label" if choice.columns else "No label column is found"
        raise ask(problem, "--label")

    if tags:
        log.info("Text: %s. Labels, a column each: %s.", listing(text), listing(tags))
    elif records.columns != ["text"]:
        log.info("Text: %s.%s", listing(text), f" Labels: {label!r}." if label else "")
    if labels == "required":
        _mention_unused({column: free[column] for column in free if column not in (label, *tags)}, options)
    doubts = tuple(choice.doubts) if labels == "required" else ()
    return Columns(text, label, identifier, split, group, keep, tags, choice.is_guess, doubts)


def _only_the_group_is_named(
    group: str, free: dict[str, Profile], sample: Sequence[Record], options: TableOptions
) -> bool:
    is_trained = match_column(options.prefer_label or "", [group])
    is_named = is_trained or named_like_labels({group: profile_column(group, sample)})
    return bool(is_named) and not named_like_labels(free)


def _mention_unused(unused: dict[str, Profile], options: TableOptions) -> None:
    prose = [
        column for column, profile in unused.items() if profile.words >= _PROSE_WORDS and not profile.repeats
    ]
    if prose and not (options.text or options.prefer_text):
        log.info("Text that is not used: %s; repeat --text to join columns.", listing(prose))
    for column in unused:
        if not options.split and name_key(column) in SPLIT_NAMES:
            log.info("The column %r is not used; to follow that split, add --split %s.", column, column)


def _text_candidates(free: dict[str, Profile]) -> list[str]:
    plain_names, other_names = TEXT_NAMES
    if found := by_name(free, plain_names):
        return found
    never_text = ID_NAMES.union(*LABEL_NAMES)
    columns = [column for column in free if name_key(column) not in never_text]
    prose = [column for column in columns if free[column].words >= _PROSE_WORDS]
    # A column called "document" or "email" may hold only file names or addresses.
    if found := by_name(prose or columns, other_names):
        return found
    if not prose:
        return [column for column in columns if free[column].words and not free[column].repeats]
    most = max(free[column].words for column in prose)
    rivals = [column for column in prose if free[column].words * _CLEAR_LEAD > most]
    varied = [column for column in rivals if not free[column].repeats]
    return [column for column in varied if not free[column].holds_tags] or varied or rivals

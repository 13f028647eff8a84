"""Which columns hold the labels when the user does not say, and what is doubtful about the guess."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from docstrata.corpus.tables.names import LABEL_NAMES, NUMBER_NAMES, by_name, is_bookkeeping, match_column
from docstrata.corpus.tables.profiles import Profile
from docstrata.corpus.tables.records import listing

Profiles = dict[str, Profile]

_CURE = "if the labels are elsewhere, name their column with --label."


@dataclass(frozen=True)
class LabelChoice:
    columns: list[str]  # more than one if the choice is ambiguous
    tags: tuple[str, ...] = ()
    doubts: list[str] = field(default_factory=list)
    is_guess: bool = True


def choose_labels(
    free: Profiles, answers: Sequence[str], trained_tags: Sequence[str], required: bool, is_whole: bool
) -> LabelChoice:
    """`is_whole` says that the profiles describe the whole file, and not only its start."""
    if asked := {column: free[column] for column in answers if column in free}:
        found = named_like_labels(asked) or list(asked)
        return _choice(found, _rivalry(found, list(asked)))

    named = named_like_labels(free)
    marked = [column for column in free if free[column].marks]
    tags = tuple(filter(None, (match_column(tag, marked) for tag in trained_tags)))
    absent = [tag for tag in trained_tags if not match_column(tag, marked)]
    if tags and not absent:
        return LabelChoice([], tags, is_guess=False)
    if len(tags) > 1 and not named:
        doubt = (
            f"No 0/1 column is found for the model's labels {listing(absent)}, so no row has them; {_CURE}"
        )
        return LabelChoice([], tags, [doubt], is_guess=False)

    if len(named) == 1:
        return _choice(named, _doubt_of_named(named[0], free, is_whole))
    return LabelChoice(named) if named or not required else _by_content(free, is_whole)


def named_like_labels(free: Profiles) -> list[str]:
    *singular, plural = LABEL_NAMES
    for names in singular:
        if found := by_name(free, names):
            return found
    # Exports often have a field of tags that is empty, or that holds objects.
    usable = [column for column, each in free.items() if each.words or each.repeats or each.holds_tags]
    return by_name([column for column in usable if not free[column].nested], plural)


def _by_content(free: Profiles, is_whole: bool) -> LabelChoice:
    bookkeeping = [column for column in free if is_bookkeeping(column) or free[column].holds_serials]
    others = {column: free[column] for column in free if column not in bookkeeping}
    classes = _classes(others, is_whole)
    lists = [column for column, each in others.items() if each.holds_tags and not each.repeats]
    numbers = [column for column, each in others.items() if each.holds_numbers and not each.repeats]

    marked = [column for column in others if others[column].marks]
    if sum(len(others[column].marks) > 1 or not is_whole for column in marked) > 1:
        return LabelChoice([], tuple(marked), _rivalry(marked, classes + lists))
    varied = [column for column in classes if not (is_whole and others[column].constant)]
    if found := varied or lists:
        return _choice(found, _rivalry(found, lists + by_name(numbers, NUMBER_NAMES)))
    if found := by_name(numbers, NUMBER_NAMES):
        repeating = [
            column for column in bookkeeping if free[column].repeats and not free[column].holds_serials
        ]
        return _choice(found, _rivalry(found, numbers + repeating))
    if numbers:
        return _choice(numbers, [_doubt(numbers, "only because no other column could be")])
    found = _classes(free, is_whole)
    is_doubtful = found and found[0] in bookkeeping
    return _choice(found, [_doubt(found, "but it looks like bookkeeping")] if is_doubtful else [])


def _classes(free: Profiles, is_whole: bool) -> list[str]:
    found = [column for column in free if free[column].repeats and not free[column].holds_parts]
    # Files are often sorted by label, so one value rules a column out only if the sample is the whole file.
    return [column for column in found if not (is_whole and free[column].constant)] or found


def _doubt_of_named(column: str, free: Profiles, is_whole: bool) -> list[str]:
    profile = free[column]
    if profile.nearly_unique and not (profile.holds_numbers or profile.holds_tags):
        return [_doubt([column], "but nearly all its values differ")]
    if by_name([column], LABEL_NAMES[-1]):  # tags are often a side note to the labels
        others = {other: free[other] for other in free if not (is_bookkeeping(other) or free[other].constant)}
        return _rivalry([column], _classes(others, is_whole))
    return []


def _choice(found: list[str], doubts: list[str]) -> LabelChoice:
    return LabelChoice(found, doubts=doubts if len(found) == 1 else [])


def _rivalry(chosen: list[str], candidates: list[str]) -> list[str]:
    rivals = [column for column in candidates if column not in chosen]
    return [_doubt(chosen, f"but {listing(rivals)} could hold them too")] if rivals else []


def _doubt(columns: list[str], reason: str) -> str:
    return f"The labels are taken from {listing(columns)}, {reason}; {_CURE}"

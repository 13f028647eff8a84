"""Rows of TREES from a user's rs3 or rsd files. docs/parser.md states the rules."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from docstrata.discourse.alignment import first_difference, first_tokens, loose_spelling
from docstrata.discourse.relation_names import known_relation
from docstrata.discourse.relations import ELABORATION, JOINT, NUCLEUS, ROOT, SATELLITE
from docstrata.discourse.tree_files import SUFFIXES, Unit, read_tree_file
from docstrata.system.errors import UserError

TreeRow = dict[str, list[Any]]  # the columns of TREES

_MOST_NAMED = 5
_UNKNOWN = f"unknown relations, read as {ELABORATION}, or as {JOINT} between nuclei"
_SEVERAL_ROOTS = f"trees with several roots, joined to the first by {JOINT}"
_NO_TOKEN = "trees with an EDU in which none of our tokens starts, merged with its neighbour"
_UNUSED = "trees that no document took"

log = logging.getLogger(__name__)


def read_trees(
    folder: Path, documents: Iterable[pa.Table], tokens: Iterable[pa.Table]
) -> Iterator[list[TreeRow | None]]:
    """For each shard of documents and of their TOKENS: a row for each document, or None if it has no file.

    Read to the end, where the warnings come, and the error for a file whose text fits no document.
    """
    trees = _TreeFolder(folder)
    for shard, rows in zip(documents, tokens, strict=True):
        pairs = zip(shard["id"].to_pylist(), rows["words"].to_pylist(), strict=True)
        yield [trees.row(name or "", words) for name, words in pairs]
    trees.finish()


class _Place(NamedTuple):
    file: Path
    position: int  # an rsd file can hold many trees


class _TreeFolder:
    """An index of the trees. It holds a digest of each, and reads a file again when a document wants it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read = lru_cache(maxsize=16)(read_tree_file)
        self._by_name: defaultdict[str, list[_Place]] = defaultdict(list)
        self._by_text: defaultdict[bytes, list[_Place]] = defaultdict(list)
        self._names: dict[_Place, str] = {}  # for messages
        self._mismatches: dict[_Place, str] = {}
        self._notes: defaultdict[str, set[str]] = defaultdict(set)
        for name, file in _list_files(folder):
            trees = self._read(file)
            if len(trees) == 1:
                self._by_name[name.removesuffix(file.suffix)].append(_Place(file, 0))
            for position, units in enumerate(trees):
                place = _Place(file, position)
                self._by_text[_digest([unit.text for unit in units])].append(place)
                self._names[place] = name if len(trees) == 1 else f"{name}, tree {position + 1}"
        self._unused = set(self._names)

    def row(self, name: str, words: Sequence[str]) -> TreeRow | None:
        stems = (name, name.removesuffix(".txt"))
        spellings = (*stems, *(stem.replace("/", "_") for stem in stems))
        named = [place for spelling in spellings for place in self._by_name.get(spelling, ())]
        for place in named:
            if row := self._align(place, words):
                return row
        if same_text := self._by_text.get(_digest(words)):
            # Copies of a text take its trees in turn.
            return self._align(next(filter(self._unused.__contains__, same_text), same_text[0]), words)
        for place in named:
            theirs, ours = first_difference([unit.text for unit in self._units(place)], words)
            self._mismatches[place] = (
                f"{place.file} does not match the text of the document {name!r}: white space aside, it has "
                f"{theirs!r} for {ours!r}; correct the file, or remove it"
            )
        return None

    def finish(self) -> None:
        # Only now is it certain: a file named by row number can bear another document's id by chance.
        for place, message in self._mismatches.items():
            if place in self._unused:
                raise UserError(message)
        if len(self._unused) == len(self._names):
            raise UserError(
                f"no tree in {self._folder} has a document's id or text; check that they are of this data"
            )
        self._notes[_UNUSED] = {self._names[place] for place in self._unused}
        for note, names in self._notes.items():
            if names:
                examples = ", ".join(map(repr, sorted(names)[:_MOST_NAMED]))
                log.warning("%s: %s: %d, such as %s", self._folder, note, len(names), examples)

    def _units(self, place: _Place) -> list[Unit]:
        return self._read(place.file)[place.position]

    def _align(self, place: _Place, words: Sequence[str]) -> TreeRow | None:
        units = self._units(place)
        starts = first_tokens([unit.text for unit in units], words)
        if starts is None or (words and not units):
            return None
        self._unused.discard(place)
        roots = [index for index, unit in enumerate(units) if unit.head < 0]
        tree = dict(enumerate(units))
        for root in roots[1:]:
            self._notes[_SEVERAL_ROOTS].add(self._names[place])
            tree[root] = Unit(units[root].text, roots[0], JOINT)
        for index, (start, end) in enumerate(pairwise([*starts, len(words)])):
            if start == end:
                self._notes[_NO_TOKEN].add(self._names[place])
                _remove_edu(tree, index)
        renumbered = {old: new for new, old in enumerate(tree)} | {-1: -1}
        return {
            "edu_starts": [starts[index] for index in tree],
            "heads": [renumbered[unit.head] for unit in tree.values()],
            "relations": [self._relation(unit) for unit in tree.values()],
            "nuclearity": [
                NUCLEUS if unit.is_nucleus or unit.head < 0 else SATELLITE for unit in tree.values()
            ],
        }

    def _relation(self, unit: Unit) -> str:
        if relation := ROOT if unit.head < 0 else known_relation(unit.relation):
            return relation
        self._notes[_UNKNOWN].add(unit.relation)
        return JOINT if unit.is_nucleus else ELABORATION


def _list_files(folder: Path) -> list[tuple[str, Path]]:
    """Each tree file, with its path from the folder. One file can stand for the folder."""
    inside = [(file.relative_to(folder).as_posix(), file) for file in folder.rglob("*")]
    files = [
        (name, file)
        for name, file in ([(folder.name, folder)] if folder.is_file() else sorted(inside))
        if file.suffix.lower() in SUFFIXES and "/." not in f"/{name}" and not file.is_dir()
    ]
    if not files:
        raise UserError(f"there are no .rs3 or .rsd files at {folder}; name the folder that holds the trees")
    return files


def _digest(pieces: Sequence[str]) -> bytes:
    return hashlib.blake2b(loose_spelling(pieces).characters.encode(), digest_size=16).digest()


def _remove_edu(tree: dict[int, Unit], index: int) -> None:
    """Take out an EDU. Its dependents go to its head, unless one of them takes its place."""
    removed = tree.pop(index)
    dependents = [other for other, unit in tree.items() if unit.head == index]
    # The EDU before it holds its text.
    holder = max((other for other in tree if other < index), default=-1)
    head = removed.head
    if dependents and (holder in dependents or head < 0):
        head = holder if holder in dependents else dependents[0]
        dependents.remove(head)
        tree[head] = removed._replace(text=tree[head].text)
    for other in dependents:
        tree[other] = tree[other]._replace(head=head)

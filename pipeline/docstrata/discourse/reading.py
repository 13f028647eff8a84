"""Make rows of TREES from a user's rs3 or rsd files. docs/parser.md states the rules."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from docstrata.discourse.alignment import first_difference, first_tokens, join_loosely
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
    """Yield, for each shard of documents and of their TOKENS, each one's row, or None if it has no tree.

    Read to the end, where the warnings come, and the error for a file whose text fits no document.
    """
    trees = _TreeFolder(folder)
    for shard, rows in zip(documents, tokens, strict=True):
        pairs = zip(shard["id"].to_pylist(), rows["words"].to_pylist(), strict=True)
        yield [trees.row(name or "", words) for name, words in pairs]
    trees.finish()


class _TreeRef(NamedTuple):
    file: Path
    position: int  # an rsd file can hold many trees


class _TreeFolder:
    """It indexes the trees by name and by a digest of their text, and reads one again when it is wanted."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read = lru_cache(maxsize=16)(read_tree_file)
        self._by_name: defaultdict[str, list[_TreeRef]] = defaultdict(list)
        self._by_text: defaultdict[bytes, list[_TreeRef]] = defaultdict(list)
        self._names: dict[_TreeRef, str] = {}  # for messages
        self._mismatches: dict[_TreeRef, str] = {}
        self._notes: defaultdict[str, set[str]] = defaultdict(set)
        for name, file in _list_files(folder):
            trees = self._read(file)
            if len(trees) == 1:
                self._by_name[name.removesuffix(file.suffix)].append(_TreeRef(file, 0))
            for position, units in enumerate(trees):
                ref = _TreeRef(file, position)
                self._by_text[_digest([unit.text for unit in units])].append(ref)
                self._names[ref] = name if len(trees) == 1 else f"{name}, tree {position + 1}"
        self._unused = set(self._names)

    def row(self, name: str, words: Sequence[str]) -> TreeRow | None:
        """Return the tree that has this document's id and text, or else any that has its text."""
        named = self._named_for(name)
        for ref in named:
            row = self._align(ref, words)
            if row:
                return row
        same_text = self._by_text.get(_digest(words))
        if same_text:
            # Copies of a text take its trees in turn.
            unused = (ref for ref in same_text if ref in self._unused)
            return self._align(next(unused, same_text[0]), words)
        for ref in named:
            theirs, ours = first_difference([unit.text for unit in self._units(ref)], words)
            self._mismatches[ref] = (
                f"{ref.file} does not match the text of the document {name!r}: white space aside, it has "
                f"{theirs!r} for {ours!r}; correct the file, or remove it"
            )
        return None

    def finish(self) -> None:
        """Raise for a file that fits no document, and warn of what was changed or left unused."""
        # Only now is it certain: a file named by row number can bear another document's id by chance.
        for ref, message in self._mismatches.items():
            if ref in self._unused:
                raise UserError(message)
        if len(self._unused) == len(self._names):
            raise UserError(
                f"no tree in {self._folder} has a document's id or text; check that they are of this data"
            )
        self._notes[_UNUSED] = {self._names[ref] for ref in self._unused}
        for note, names in self._notes.items():
            if names:
                examples = ", ".join(map(repr, sorted(names)[:_MOST_NAMED]))
                log.warning("%s: %s: %d, such as %s", self._folder, note, len(names), examples)

    def _named_for(self, document_id: str) -> list[_TreeRef]:
        stems = [document_id, document_id.removesuffix(".txt")]
        flat_stems = [stem.replace("/", "_") for stem in stems]
        return [ref for stem in stems + flat_stems for ref in self._by_name.get(stem, ())]

    def _units(self, ref: _TreeRef) -> list[Unit]:
        return self._read(ref.file)[ref.position]

    def _align(self, ref: _TreeRef, words: Sequence[str]) -> TreeRow | None:
        """Lay the tree over the words and mark it as used, or return None if its text differs."""
        units = self._units(ref)
        starts = first_tokens([unit.text for unit in units], words)
        if starts is None or (words and not units):
            return None
        self._unused.discard(ref)
        roots = [index for index, unit in enumerate(units) if unit.head < 0]
        tree = dict(enumerate(units))
        for root in roots[1:]:
            self._notes[_SEVERAL_ROOTS].add(self._names[ref])
            tree[root] = Unit(units[root].text, roots[0], JOINT)
        for index, (start, end) in enumerate(pairwise([*starts, len(words)])):
            if start == end:
                self._notes[_NO_TOKEN].add(self._names[ref])
                _remove_edu(tree, index)
        renumbered = {old: new for new, old in enumerate(tree)}
        renumbered[-1] = -1
        return {
            "edu_starts": [starts[index] for index in tree],
            "heads": [renumbered[unit.head] for unit in tree.values()],
            "relations": [self._relation(unit) for unit in tree.values()],
            "nuclearity": [_nuclearity(unit) for unit in tree.values()],
        }

    def _relation(self, unit: Unit) -> str:
        if unit.head < 0:
            return ROOT
        relation = known_relation(unit.relation)
        if relation:
            return relation
        self._notes[_UNKNOWN].add(unit.relation)
        return JOINT if unit.is_nucleus else ELABORATION


def _nuclearity(unit: Unit) -> str:
    return NUCLEUS if unit.is_nucleus or unit.head < 0 else SATELLITE


def _list_files(folder: Path) -> list[tuple[str, Path]]:
    """Return each tree file, after its path from the folder. One file can stand for the folder."""
    if folder.is_file():
        entries = [(folder.name, folder)]
    else:
        entries = sorted((file.relative_to(folder).as_posix(), file) for file in folder.rglob("*"))
    files = []
    for name, file in entries:
        is_hidden = any(part.startswith(".") for part in name.split("/"))
        if file.suffix.lower() in SUFFIXES and not is_hidden and not file.is_dir():
            files.append((name, file))
    if not files:
        raise UserError(f"there are no .rs3 or .rsd files at {folder}; name the folder that holds the trees")
    return files


def _digest(pieces: Sequence[str]) -> bytes:
    return hashlib.blake2b(join_loosely(pieces).characters.encode(), digest_size=16).digest()


def _remove_edu(tree: dict[int, Unit], index: int) -> None:
    """Take out an EDU. Its dependents go to its head, unless one of them takes its place."""
    removed = tree.pop(index)
    dependents = [other for other, unit in tree.items() if unit.head == index]
    # The EDU before it holds its text.
    holder = max((other for other in tree if other < index), default=-1)
    heir = None
    if holder in dependents:
        heir = holder
    elif dependents and removed.head < 0:
        heir = dependents[0]
    head = removed.head
    if heir is not None:
        dependents.remove(heir)
        tree[heir] = removed._replace(text=tree[heir].text)
        head = heir
    for other in dependents:
        tree[other] = tree[other]._replace(head=head)

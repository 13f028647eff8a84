"""Read rs3 and rsd files as dependencies, with their own text and their own names for relations."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat
from xml.sax.saxutils import escape

from docstrata.system.errors import UserError

# rs4 is rs3 with signals and secondary edges, which are no part of the tree.
SUFFIXES = (".rs3", ".rs4", ".rsd")
_SEGMENT_TEXT = re.compile(r"(<segment [^<>]*+(?<!/)>)((?:(?!</?segment).)*+)(?=</segment>)", re.DOTALL)


class Unit(NamedTuple):
    """It holds an EDU's text, and how that depends on another's."""

    text: str
    head: int = -1
    relation: str = ""
    is_nucleus: bool = True


def read_tree_file(path: Path) -> list[list[Unit]]:
    """Return the EDUs of each document in the file. They have no cycle, but may have several roots."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot open {path} ({error.strerror}); check the file") from None
    if path.suffix.lower() == ".rsd":
        return _read_rsd(content, path)
    return [_read_rs3(_parse_xml(content, path), path)]


def _read_rsd(content: bytes, path: Path) -> list[list[Unit]]:
    try:
        lines = enumerate(content.decode("utf-8-sig").split("\n"), 1)
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    rows = ((number, line) for number, line in lines if not line.startswith("#"))
    blocks = groupby(rows, lambda row: bool(row[1].strip()))
    documents = [_read_rsd_document(block, path) for is_filled, block in blocks if is_filled]
    return documents or [[]]  # an empty file is the tree of a text without words


def _read_rsd_document(lines: Iterable[tuple[int, str]], path: Path) -> list[Unit]:
    rows = []
    for number, line in lines:
        fields = [field.strip() for field in line.split("\t")]
        if len(fields) < 8:
            raise UserError(
                f"{path}, line {number} has too few columns; give an EDU's id, text, head and relation "
                "in columns 1, 2, 7 and 8, between tabs"
            )
        rows.append((fields[0], fields[1], fields[6], fields[7]))
    links = [(name, None if head == "0" else head) for name, _, head, _ in rows]
    _children_first(links, path)  # only to refuse a cycle, or a missing or repeated id
    indices = {name: index for index, (name, _) in enumerate(links)}
    indices["0"] = -1
    units = []
    for _, text, head, label in rows:
        relation = label.removesuffix("_m").removesuffix("_r")
        units.append(Unit(text, indices[head], relation, is_nucleus=label.endswith("_m")))
    return units


def _parse_xml(content: bytes, path: Path) -> Element:
    try:
        return _parse_strictly(content, path)
    except UserError:
        # isanlp_rst writes a segment's "&" and "<" as they are.
        with suppress(UserError, UnicodeDecodeError):
            escaped = _SEGMENT_TEXT.sub(lambda match: match[1] + escape(match[2]), content.decode())
            return _parse_strictly(escaped.encode(), path)
        raise


def _parse_strictly(content: bytes, path: Path) -> Element:
    def refuse(*_: object) -> None:
        raise UserError(f"{path} has a DOCTYPE, which could define entities; remove it")

    # Unlike ElementTree's parser, expat's own stops as soon as a handler raises.
    parser = expat.ParserCreate()
    builder = TreeBuilder()
    parser.StartDoctypeDeclHandler = refuse
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(content, True)
    except UserError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise UserError(f"{path} is damaged XML ({error}); correct it, or export it again in UTF-8") from None
    return builder.close()


def _read_rs3(document: Element, path: Path) -> list[Unit]:
    """Give each span the head of its leftmost nucleus, as `to_dependencies` does."""
    body = document.find("body")
    if body is None:
        raise UserError(f"{path} has no <body> of segments; export it again as rs3")
    listed = [element for element in body if element.tag in ("segment", "group")]
    links = [(element.get("id", ""), element.get("parent") or None) for element in listed]
    elements = {name: element for (name, _), element in zip(links, listed, strict=True)}
    kinds: defaultdict[str, set[str]] = defaultdict(set)
    for relation in document.iter("rel"):
        kinds[relation.get("name", "").lower()].add(relation.get("type", "rst"))

    segments = [name for name, element in elements.items() if element.tag == "segment"]
    units = [Unit("".join(elements[name].itertext())) for name in segments]
    heads = {name: index for index, name in enumerate(segments)}
    children: defaultdict[str | None, list[Unit]] = defaultdict(list)  # each child's head, and its role
    for name in _children_first(links, path):
        element = elements[name]
        below = children.pop(name, [])
        members = _member_relations([child.relation.lower() for child in below], element, kinds)
        below = [child._replace(is_nucleus=child.relation.lower() in members) for child in below]
        if name not in heads:
            if not below:  # editors leave empty groups behind
                continue
            nuclei = [child.head for child in below if child.is_nucleus]
            if not nuclei:
                raise UserError(f"{path}: the group {name!r} has no nucleus; give it one")
            heads[name] = min(nuclei)
        for child in below:
            if child.head != heads[name]:
                units[child.head] = child._replace(text=units[child.head].text, head=heads[name])
        parent = element.get("parent")
        if parent:
            children[parent].append(Unit("", heads[name], element.get("relname", "")))
    return units


def _member_relations(relations: list[str], parent: Element, kinds: Mapping[str, set[str]]) -> set[str]:
    """Choose, among the relations by which children hang from `parent`, those of its nuclei.

    A multinuclear group can have satellites too, and only the header tells them from its members.
    isanlp_rst also gives such a group the type "span", and then it has no child that hangs by "span".
    """
    if parent.tag == "segment" or (parent.get("type") != "multinuc" and "span" in relations):
        return {"span"}
    assumed = {"multinuc"} if parent.get("type") == "multinuc" else set()  # where the header is silent
    counts = Counter(name for name in relations if "multinuc" in kinds.get(name, assumed))
    # A lone relation that is declared both ways is a satellite if there is another nucleus.
    has_nucleus = "span" in relations or any(count > 1 for count in counts.values())
    satellites = {
        name for name, count in counts.items() if has_nucleus and count == 1 and "rst" in kinds.get(name, ())
    }
    return {"span", *counts} - satellites


def _children_first(links: list[tuple[str, str | None]], path: Path) -> list[str]:
    """Sort the ids so that every child precedes its parent. A link is an id and its parent's."""
    children: dict[str, list[str]] = {}
    for name, _ in links:
        if name in children:
            raise UserError(f"{path}: the id {name!r} is used twice; give each unit its own")
        children[name] = []
    for name, parent in links:
        if parent is not None:
            if parent not in children:
                raise UserError(f"{path}: {name!r} hangs from {parent!r}, which is missing; correct its head")
            children[parent].append(name)
    try:
        return list(TopologicalSorter(children).static_order())
    except CycleError as error:
        cycle = ", ".join(map(repr, error.args[1][1:6]))
        raise UserError(f"{path}: a cycle runs through {cycle}; attach one of them elsewhere") from None

"""Write a parsed document as JSON, as rstWeb's XML (rs3), or as a table of dependencies (rsd)."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self
from xml.etree import ElementTree

from docstrata.discourse.conversion import converted
from docstrata.discourse.relations import JOINT, NUCLEUS, RELATIONS, ROOT, SAME_UNIT
from docstrata.discourse.tree import Tree, to_dependencies
from docstrata.text.cleaning import plain_text

# The control characters that XML also forbids are blanked with the markup.
_NOT_XML = re.compile("[\ufffe\uffff]")
_MULTINUCLEAR = {"adversative", JOINT, "restatement", SAME_UNIT}  # in GUM


class Edu(NamedTuple):
    """It holds one elementary discourse unit's characters, which are [start, end) of its document."""

    start: int
    end: int
    text: str
    plain: str  # without markup, which only the whole document can tell from text

    def on_one_line(self) -> str:
        """Return the text without markup, and with one space for any white space."""
        return " ".join(self.plain.split())


@dataclass(frozen=True)
class ParsedText:
    """It holds a document's tree with the text of each EDU."""

    edus: list[Edu]
    tree: Tree

    @classmethod
    def align(cls, text: str, token_starts: Sequence[int], token_ends: Sequence[int], tree: Tree) -> Self:
        """Cut the text into the tree's EDUs, given the characters at which its tokens start and end."""
        plain, origins = plain_text(text)
        edus = []
        for first_token, after_token in pairwise([*tree.edu_starts, len(token_starts)]):
            start = token_starts[first_token]
            end = token_ends[after_token - 1]
            plain_start, plain_end = origins.searchsorted([start, end])
            edus.append(Edu(start, end, text[start:end], plain[plain_start:plain_end]))
        return cls(edus, tree)


def to_json(parsed: ParsedText, row: int, conversion: str = "li") -> str:
    """Return one line, in ASCII, so that no character of the text can pass for a line end."""
    dependencies = converted(to_dependencies(parsed.tree), conversion)
    edus = [
        {
            "start": edu.start,
            "end": edu.end,
            "text": edu.text,
            "head": dependencies.heads[index],
            "relation": dependencies.relations[index],
            "nuclearity": dependencies.nuclearity[index],
        }
        for index, edu in enumerate(parsed.edus)
    ]
    return json.dumps({"row": row, "edus": edus}) + "\n"


def to_rsd(parsed: ParsedText, conversion: str = "li") -> str:
    """Return GUM's ten columns. EDUs count from 1, and a relation ends in _m between nuclei, or else _r."""
    lines = []
    rows = zip(parsed.edus, *converted(to_dependencies(parsed.tree), conversion), strict=True)
    for number, (edu, head, relation, role, rank) in enumerate(rows, start=1):
        if relation == ROOT:
            label = "ROOT"
        elif role == NUCLEUS:
            label = f"{relation}_m"
        else:
            label = f"{relation}_r"
        lines.append(f"{number}\t{edu.on_one_line()}\t{rank}\t_\t_\t_\t{head + 1}\t{label}\t_\t_\n")
    return "".join(lines)


def to_rs3(parsed: ParsedText) -> str:
    """Return rstWeb's XML, in which a nucleus hangs from its group, and a satellite from its nucleus."""
    multinuclear = _MULTINUCLEAR | {node.relation for node in parsed.tree.nodes if node.nuclearity == "NN"}
    document = ElementTree.Element("rst")
    document.append(_rs3_header(multinuclear))
    document.append(_rs3_body(parsed, multinuclear))
    ElementTree.indent(document, "\t")
    return ElementTree.tostring(document, encoding="unicode") + "\n"


def _rs3_header(multinuclear: set[str]) -> ElementTree.Element:
    """rstWeb offers only what the header declares, so it also has the relations that a tree does not use."""
    header = ElementTree.Element("header")
    declared = ElementTree.SubElement(header, "relations")
    for relation in RELATIONS:
        if relation != ROOT:
            ElementTree.SubElement(declared, "rel", name=relation, type="rst")
        if relation in multinuclear:
            ElementTree.SubElement(declared, "rel", name=relation, type="multinuc")
    return header


def _rs3_body(parsed: ParsedText, multinuclear: set[str]) -> ElementTree.Element:
    body = ElementTree.Element("body")

    def add(tag: str, **attributes: str) -> ElementTree.Element:
        return ElementTree.SubElement(body, tag, {"id": str(len(body) + 1), **attributes})

    def attach(child: ElementTree.Element, parent: ElementTree.Element, relation: str) -> None:
        child.attrib.update(parent=parent.attrib["id"], relname=relation)

    widest = [add("segment") for _ in parsed.edus]  # the widest element so far that starts at each EDU
    for segment, edu in zip(widest, parsed.edus, strict=True):
        segment.text = _NOT_XML.sub("\ufffd", edu.on_one_line())
    for start, middle, _, nuclearity, relation in parsed.tree.nodes:
        left = widest[start]
        right = widest[middle]
        if nuclearity == "NN":
            widest[start] = add("group", type="multinuc")
            attach(left, widest[start], relation)
            attach(right, widest[start], relation)
            continue
        nucleus = left if nuclearity == "NS" else right
        satellite = right if nuclearity == "NS" else left
        if nucleus.get("type") == "multinuc" and relation in multinuclear:
            # Hung from the group itself, this satellite would read as one more of its nuclei.
            wrapper = add("group", type="span")
            attach(nucleus, wrapper, "span")
            nucleus = wrapper
        widest[start] = add("group", type="span")
        attach(nucleus, widest[start], "span")
        attach(satellite, nucleus, relation)
    return body

"""A parsed document as JSON, as rstWeb's XML (rs3), or as a table of dependencies (rsd)."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self
from xml.etree import ElementTree

from docstrata.discourse.relations import JOINT, NUCLEUS, RELATIONS, ROOT, SAME_UNIT
from docstrata.discourse.tree import Tree, to_dependencies
from docstrata.text.cleaning import plain_text

# The control characters that XML also forbids are blanked with the markup.
_NOT_XML = re.compile("[\ufffe\uffff]")
_MULTINUCLEAR = {"adversative", JOINT, "restatement", SAME_UNIT}  # in GUM


class Edu(NamedTuple):
    start: int
    end: int
    text: str
    plain: str | None = None  # without markup, which only the whole document can tell from text

    def on_one_line(self) -> str:
        return " ".join((plain_text(self.text)[0] if self.plain is None else self.plain).split())


@dataclass(frozen=True)
class ParsedText:
    edus: list[Edu]
    tree: Tree

    @classmethod
    def align(cls, text: str, token_starts: Sequence[int], token_ends: Sequence[int], tree: Tree) -> Self:
        edges = pairwise([*tree.edu_starts, len(token_starts)])
        offsets = [(token_starts[first], token_ends[after - 1]) for first, after in edges]
        plain, origins = plain_text(text)
        plains = [plain[slice(*origins.searchsorted(span))] for span in offsets]
        return cls(
            [Edu(*span, text[slice(*span)], each) for span, each in zip(offsets, plains, strict=True)], tree
        )


def to_json(parsed: ParsedText, row: int) -> str:
    """One line, in ASCII, so that no character of the text can pass for a line end."""
    heads, relations, nuclearity, _ = to_dependencies(parsed.tree)
    edus = [
        {"start": start, "end": end, "text": text, "head": head, "relation": relation, "nuclearity": role}
        for (start, end, text, _), head, relation, role in zip(
            parsed.edus, heads, relations, nuclearity, strict=True
        )
    ]
    return json.dumps({"row": row, "edus": edus}) + "\n"


def to_rsd(parsed: ParsedText) -> str:
    """GUM's ten columns. EDUs count from 1, and a relation ends in _m if it is multinuclear, else _r."""
    lines = []
    rows = zip(parsed.edus, *to_dependencies(parsed.tree), strict=True)
    for number, (edu, head, relation, role, rank) in enumerate(rows, start=1):
        label = "ROOT" if relation == ROOT else relation + ("_m" if role == NUCLEUS else "_r")
        lines.append(f"{number}\t{edu.on_one_line()}\t{rank}\t_\t_\t_\t{head + 1}\t{label}\t_\t_\n")
    return "".join(lines)


def to_rs3(parsed: ParsedText) -> str:
    """A nucleus hangs from its group, and a satellite from its nucleus."""
    document = ElementTree.Element("rst")
    declared = ElementTree.SubElement(ElementTree.SubElement(document, "header"), "relations")
    # rstWeb offers only what the header declares, so it also has the relations that this tree does not use.
    multinuclear = _MULTINUCLEAR | {node.relation for node in parsed.tree.nodes if node.nuclearity == "NN"}
    for relation in RELATIONS:
        if relation != ROOT:
            ElementTree.SubElement(declared, "rel", name=relation, type="rst")
        if relation in multinuclear:
            ElementTree.SubElement(declared, "rel", name=relation, type="multinuc")
    body = ElementTree.SubElement(document, "body")

    def add(tag: str, **attributes: str) -> ElementTree.Element:
        return ElementTree.SubElement(body, tag, {"id": str(len(body) + 1), **attributes})

    def attach(child: ElementTree.Element, parent: ElementTree.Element, relation: str) -> None:
        child.attrib.update(parent=parent.attrib["id"], relname=relation)

    widest = [add("segment") for _ in parsed.edus]  # the widest element so far that starts at each EDU
    for segment, edu in zip(widest, parsed.edus, strict=True):
        segment.text = _NOT_XML.sub("\ufffd", edu.on_one_line())
    for start, middle, _, nuclearity, relation in parsed.tree.nodes:
        left, right = widest[start], widest[middle]
        if nuclearity == "NN":
            widest[start] = add("group", type="multinuc")
            attach(left, widest[start], relation)
            attach(right, widest[start], relation)
            continue
        nucleus, satellite = (left, right) if nuclearity == "NS" else (right, left)
        if nucleus.get("type") == "multinuc" and relation in multinuclear:
            # Hung from the group itself, this satellite would read as one more of its nuclei.
            wrapper = add("group", type="span")
            attach(nucleus, wrapper, "span")
            nucleus = wrapper
        widest[start] = add("group", type="span")
        attach(nucleus, widest[start], "span")
        attach(satellite, nucleus, relation)
    ElementTree.indent(document, "\t")
    return ElementTree.tostring(document, encoding="unicode") + "\n"

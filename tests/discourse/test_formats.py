import json
import random
from xml.etree import ElementTree

import pytest

from docstrata.discourse.formats import Edu, ParsedText, to_json, to_rs3, to_rsd
from docstrata.discourse.relations import NUCLEARITIES
from docstrata.discourse.tree import Node, Tree, to_dependencies
from docstrata.text.tokenize import tokenize

AWKWARD = "Fish & chips 🐟 were\tgood,\x00 although <thing>{{x}}</thing> <b>caf&eacute;</b>"
AWKWARD += "\nwas\u2028on it \uffff.<br />Go!"


def parse_text(parser, text):
    tokens = tokenize([text])
    return ParsedText.align(
        text, tokens["starts"][0].as_py(), tokens["ends"][0].as_py(), next(parser.trees(tokens))
    )


def read_rs3(xml):
    """Each segment's head and relation, by the format's own rules and none of the writer's code."""
    document = ElementTree.fromstring(xml)
    declared = {(relation.get("name"), relation.get("type")) for relation in document.iter("rel")}
    elements = {element.get("id"): element for element in document.find("body")}

    def is_nucleus_of_parent(element):
        name, parent_type = element.get("relname"), elements[element.get("parent")].get("type")
        if name == "span":
            assert parent_type == "span"
            return True
        is_member = parent_type == "multinuc" and (name, "multinuc") in declared
        assert is_member or (name, "rst") in declared
        return is_member

    def head(element):
        if element.tag == "segment":
            return int(element.get("id")) - 1
        children = [child for child in elements.values() if child.get("parent") == element.get("id")]
        nuclei = [child for child in children if is_nucleus_of_parent(child)]
        assert len(nuclei) == (1 if element.get("type") == "span" else 2)
        return min(map(head, nuclei))

    arcs = []
    for element in elements.values():
        parent = head(elements[element.get("parent")]) if element.get("parent") else -1
        if parent != head(element):
            arcs.append((head(element), parent, element.get("relname", "root")))
    return [arc[1:] for arc in sorted(arcs)]


def random_nodes(generator, start, end):
    if end - start < 2:
        return []
    middle = generator.randrange(start + 1, end)
    node = Node(
        start, middle, end, generator.choice(NUCLEARITIES), generator.choice(["adversative", "restatement"])
    )
    return [*random_nodes(generator, start, middle), *random_nodes(generator, middle, end), node]


@pytest.mark.parametrize("n_edus", [0, 1, 2, 40])
def test_rs3_reads_back_as_the_same_dependencies(n_edus):
    tree = Tree(list(range(n_edus)), random_nodes(random.Random(0), 0, n_edus))
    heads, relations, *_ = to_dependencies(tree)
    assert read_rs3(to_rs3(ParsedText([Edu(0, 1, "x", "x")] * n_edus, tree))) == list(
        zip(heads, relations, strict=True)
    )


def test_rs3_declares_the_relations_that_an_editor_may_want():
    document = ElementTree.fromstring(to_rs3(ParsedText([Edu(0, 1, "x", "x")], Tree([0], []))))
    declared = {each.get("name") for each in document.iter("rel") if each.get("type") == "multinuc"}
    assert declared == {"adversative", "joint", "restatement", "same-unit"}


def test_rsd_has_gums_columns():
    tree = Tree([0, 1, 2], [Node(1, 2, 3, "NN", "joint"), Node(0, 1, 3, "SN", "contingency")])
    edus = [Edu(0, 0, text, text) for text in ("If so,", "stop", "and\tthink.")]
    assert to_rsd(ParsedText(edus, tree)).splitlines() == [
        "1\tIf so,\t1\t_\t_\t_\t2\tcontingency_r\t_\t_",
        "2\tstop\t0\t_\t_\t_\t0\tROOT\t_\t_",
        "3\tand think.\t0\t_\t_\t_\t2\tjoint_m\t_\t_",
    ]


def test_json_edus_are_slices_of_the_text_that_lose_no_word(parser):
    (line,) = to_json(parse_text(parser, AWKWARD), 1).splitlines()
    edus = json.loads(line)["edus"]
    assert len(edus) > 1
    assert all(AWKWARD[edu["start"] : edu["end"]] == edu["text"] for edu in edus)
    words = tokenize([edu["text"] for edu in edus])["words"].to_pylist()
    assert "".join(word for each in words for word in each) == "".join(
        tokenize([AWKWARD])["words"][0].as_py()
    )


def test_markup_and_control_characters_leave_xml_and_columns_whole(parser):
    parsed = parse_text(parser, AWKWARD)
    document = ElementTree.fromstring(to_rs3(parsed).encode())
    text = "".join(segment.text for segment in document.iter("segment")).replace(" ", "")
    assert text == "Fish&chips🐟weregood,although<thing>{{x}}</thing>caféwasonit\ufffd.Go!"
    assert [line.count("\t") for line in to_rsd(parsed).splitlines()] == [9] * len(parsed.edus)

import pyarrow as pa
import pytest

from docstrata.discourse.parseval import parseval, segmentation_f1
from docstrata.discourse.relations import RELATIONS
from docstrata.discourse.sections import LONGEST_SECTION, join_sections, section_starts
from docstrata.discourse.tree import Node, Tree, to_dependencies, tree_table
from docstrata.discourse.trivial import trivial_trees
from docstrata.system.schemas import TREES

# EDU 0 is the context of EDU 1, and the list of 2 and 3 elaborates on both.
GOLD = Tree(
    [0, 3, 7, 9],
    [Node(0, 1, 2, "SN", "context"), Node(2, 3, 4, "NN", "joint"), Node(0, 2, 4, "NS", "elaboration")],
)


def test_a_dependent_takes_the_relation_of_the_span_that_it_heads():
    heads, relations, nuclearity, ranks = to_dependencies(GOLD)
    assert heads == [1, -1, 1, 2]
    assert relations == ["context", "root", "elaboration", "joint"]
    assert nuclearity == ["satellite", "nucleus", "satellite", "nucleus"]
    assert ranks == [0, 0, 1, 0]


def test_a_tree_5000_edus_deep_converts():
    nodes = [Node(start, start + 1, 5000, "NS", "elaboration") for start in reversed(range(4999))]
    assert to_dependencies(Tree(list(range(5000)), nodes)).heads == list(range(-1, 4999))


def test_parseval_tells_span_nuclearity_and_relation_apart():
    nodes = [Node(0, 1, 2, "NS", "context"), Node(0, 2, 3, "NN", "joint"), Node(0, 3, 4, "NS", "causal")]
    # [0, 2) has the right relation only, [0, 4) the right nuclearity only, and [0, 3) is wrong.
    expected = {"span": 200 / 3, "nuclearity": 100 / 3, "relation": 100 / 3, "full": 0}
    assert parseval([GOLD], [Tree(GOLD.edu_starts, nodes)]) == pytest.approx(expected)


def test_parseval_compares_text_spans_when_the_edus_differ():
    merged = Tree([0, 7, 9], [Node(1, 2, 3, "NN", "joint"), Node(0, 1, 3, "NS", "elaboration")])
    # Two of three nodes, and two of three boundaries, with nothing wrong: precision 1, recall 2/3.
    assert parseval([GOLD], [merged])["full"] == pytest.approx(80)
    assert segmentation_f1([GOLD], [merged]) == pytest.approx(80)


def test_parseval_pools_nodes_over_documents():
    pair, mislabelled = (Tree([0, 1], [Node(0, 1, 2, "NS", relation)]) for relation in ("causal", "mode"))
    assert parseval([GOLD, pair], [GOLD, mislabelled])["full"] == pytest.approx(75)


@pytest.mark.parametrize(("shape", "heads"), [("chain", [-1, 0, 1, 2]), ("flat", [-1, 0, 0, 0])])
def test_trivial_trees_keep_only_the_edus(shape, heads):
    trees = tree_table([GOLD, Tree([], []), Tree([0], [])])
    trivial = trivial_trees(trees, shape)
    assert trivial.schema == TREES
    assert trivial["edu_starts"] == trees["edu_starts"]
    assert trivial["heads"].to_pylist() == [heads, [], [-1]]
    assert trivial["relations"].to_pylist() == [["root", *["elaboration"] * 3], [], ["root"]]
    assert trivial_trees(trees[:0], shape).num_rows == 0


def unparsed(*documents):
    return pa.Table.from_pylist([{"edu_starts": list(starts)} for starts in documents], TREES)


@pytest.mark.parametrize("n_edus", [1, 2, 9, 5000])
def test_a_random_tree_is_a_tree_whose_subtrees_are_spans(n_edus):
    (tree,) = trivial_trees(unparsed(range(n_edus)), "random").to_pylist()
    heads, members = tree["heads"], [[] for _ in range(n_edus)]
    assert heads.count(-1) == tree["relations"].count("root") == 1
    assert tree["relations"].index("root") == tree["nuclearity"].index("nucleus") == heads.index(-1)
    for edu in range(n_edus):
        above = edu
        while above >= 0:
            assert edu not in members[above][-1:], "a cycle"
            members[above].append(edu)
            above = heads[above]
    assert all(span == list(range(span[0], span[-1] + 1)) for span in members)


def test_a_random_tree_depends_on_its_own_document_alone():
    documents = [[], *(range(0, 5 * step, step) for step in range(1, 200))]
    heads = trivial_trees(unparsed(*documents), "random")["heads"].to_pylist()
    assert heads == [trivial_trees(unparsed(each), "random")["heads"][0].as_py() for each in documents]
    assert {own.index(-1) for own in heads[1:]} == {0, 1, 2, 3, 4} and heads[0] == []


def test_there_are_fifteen_relations_and_the_root():
    assert len(set(RELATIONS) - {"root"}) == len(RELATIONS) - 1 == 15


def test_sections_end_at_a_paragraph_or_else_a_sentence_or_else_anywhere():
    most = LONGEST_SECTION
    paragraphs, sentences = [0, most - 100], [0, most - 100, most - 10, 2 * most - 200]
    assert section_starts(3 * most, paragraphs, sentences) == [0, most - 100, 2 * most - 200, 3 * most - 200]
    assert section_starts(most, paragraphs, sentences) == [0]


def test_joined_sections_hang_from_the_first_root():
    joined = join_sections([GOLD, Tree([0], []), GOLD], [0, 20, 30])
    assert joined.edu_starts == [0, 3, 7, 9, 20, 30, 33, 37, 39]
    assert to_dependencies(joined).heads == [1, -1, 1, 2, 1, 6, 1, 6, 7]

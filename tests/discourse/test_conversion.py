import json
import random

import numpy as np
import pytest

import docstrata
from docstrata.config.resolve import resolve
from docstrata.discourse.conversion import converted, converted_table
from docstrata.discourse.tree import Node, Tree, to_dependencies, tree_table
from docstrata.stack.stack import from_files
from docstrata.steps.workflow.runner import open_runner
from docstrata.system.storage import read_table
from tests.corpora import QUICK, reviews, write_csv
from tests.discourse.test_formats import random_nodes
from tests.discourse.test_reading import rsd

LISTING = "We left because the room was cold and the bed was hard."


def hiraos_heads(tree):
    """An EDU depends on the head of the span just above its nearest satellite, or else on the root."""
    nodes = {(node.start, node.end): node for node in tree.nodes}
    heads = {}

    def head_of(start, end):
        if (start, end) not in nodes:
            return start
        node = nodes[start, end]
        return head_of(node.middle, end) if node.nuclearity == "SN" else head_of(start, node.middle)

    def descend(start, end, above):
        if (start, end) not in nodes:
            heads[start] = -1 if above == start else above
            return
        node = nodes[start, end]
        for span, role in zip([(start, node.middle), (node.middle, end)], node.nuclearity, strict=True):
            descend(*span, above if role == "N" else head_of(start, end))

    n_edus = len(tree.edu_starts)
    descend(0, n_edus, head_of(0, n_edus))
    return [heads[edu] for edu in range(n_edus)]


def test_the_heads_are_those_of_the_rule_on_the_constituency_tree():
    generator = random.Random(0)
    trees = [Tree(list(range(n_edus)), random_nodes(generator, 0, n_edus)) for n_edus in range(120)]
    table = tree_table(trees)
    lifted = converted_table(table, "yoshida")
    assert lifted["heads"].to_pylist() == [hiraos_heads(tree) for tree in trees]
    assert lifted != table == converted_table(table, "li")
    assert converted_table(lifted, "yoshida") == lifted


def test_a_lifted_nucleus_takes_its_lists_relation_and_an_interrupted_clause_stays_whole():
    # 1 and 2 are causes of 0, and 3 is the rest of 2. Then 4 and 5 stand beside all that.
    nodes = [
        Node(2, 3, 4, "NN", "same-unit"),
        Node(1, 2, 4, "NN", "joint"),
        Node(0, 1, 4, "NS", "causal"),
        Node(4, 5, 6, "NN", "adversative"),
        Node(0, 4, 6, "NN", "joint"),
    ]
    heads, relations, nuclearity, ranks = converted(to_dependencies(Tree([0] * 6, nodes)), "yoshida")
    assert heads == [-1, 0, 0, 2, 0, 0]
    assert relations == ["root", "causal", "causal", "same-unit", "joint", "adversative"]
    assert nuclearity == ["nucleus", "satellite", "satellite", "nucleus", "nucleus", "nucleus"]
    assert ranks == [0, 0, 0, 0, 1, 1]


def test_a_list_of_5000_nuclei_becomes_one_level():
    nodes = [Node(start, start + 1, 5000, "NN", "joint") for start in reversed(range(4999))]
    assert converted(to_dependencies(Tree(list(range(5000)), nodes)), "yoshida").heads == [-1] + [0] * 4999


@pytest.mark.parametrize(("conversion", "heads"), [(None, [-1, 0, 0]), ("li", [-1, 0, 1])])
def test_training_converts_the_users_trees_and_the_parsers(tmp_path, conversion, heads):
    rows = [("Go home now", "pos"), (LISTING, "neg"), *zip(*reviews(30), strict=True)]
    table = write_csv(tmp_path / "reviews.csv", ["text", "label"], rows)
    (tmp_path / "1.rsd").write_text(rsd(("Go", 0, "ROOT"), ("home", 1, "mode_r"), ("now", 2, "list_m")))
    chosen = {"data.name": "file", "data.path": str(table), "model.name": "discourse-unlabeled"}
    chosen |= {"parse.path": str(tmp_path / "1.rsd"), "parse.conversion": conversion}
    with open_runner(resolve(chosen)) as runner:
        runner.run("parse")
        assert read_table(runner.work.table("trees"))["heads"].to_pylist()[:2] == [heads, heads]


def test_a_model_keeps_its_conversion_and_one_that_names_none_has_lis(tmp_path):
    def heads(model):
        return [unit.head for unit in model.explain(LISTING).units]

    settings = QUICK | {"train.epochs": 1, "embed.source": "random"}
    docstrata.train(*reviews(30), model="discourse-unlabeled", settings=settings).save(tmp_path / "new")
    new = docstrata.load(tmp_path / "new")
    assert heads(new) == [-1, 0, 0]

    files = new.model.files()
    manifest = json.loads(files["model.json"])
    del manifest["conversion"]
    earlier = docstrata.Classifier(from_files(files | {"model.json": json.dumps(manifest).encode()}, None))
    earlier.save(tmp_path / "earlier")
    assert heads(docstrata.load(tmp_path / "earlier")) == [-1, 0, 1]
    assert not np.allclose(earlier.predict_proba([LISTING]), new.predict_proba([LISTING]), rtol=0, atol=1e-6)

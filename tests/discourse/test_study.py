import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from docstrata.discourse.network import Sizes
from docstrata.discourse.tree import Node, Tree, to_dependencies
from docstrata.discourse.weights import SHIPPED_WEIGHTS
from docstrata.system.errors import UserError
from studies.parser import gum
from studies.parser.brackets import coarse_class, read_tree
from studies.parser.documents import Document
from studies.parser.measures import score_given_tokens, score_raw_text, score_right_branching
from studies.parser.objective import Objective
from studies.parser.settings import Settings
from studies.parser.train import choose_documents, new_parser, train

METRICS = Path(__file__).parents[2] / "metrics/parser.json"
BRACKETS = """( Root (span 1 4)
  ( Satellite (leaf 1) (rel2par context-background) (text _!Today ( Monday ) :_!) )
  ( Nucleus (span 2 9) (rel2par span)
    ( Nucleus (leaf 2) (rel2par joint-list) (text _!We ate ._!) )
    ( Nucleus (leaf 3) (rel2par joint-list) (text _!We drank_!) )
    ( Nucleus (leaf 4) (rel2par joint-list) (text _!and we left ._!) )
  )
)"""


def small_document(name="GUM_news_lunch"):
    text = "Today ( Monday ) : We ate . We drank and we left ."
    words = text.split()
    starts = np.cumsum([0] + [len(word) + 1 for word in words[:-1]])
    tags = np.array([[word.lower()] * 3 for word in words])
    return Document(
        name, text, words, starts, np.array([0, 5, 8]), np.array([0, 5]), tags, read_tree(BRACKETS)
    )


def small_settings(kind=Settings, **changes):
    small = {"sizes": Sizes(8, 8, 8, 8), "min_word_documents": 1, "genres": ["news"], "averaged_epochs": 0.01}
    return kind.read().model_copy(update=small | changes)


def test_brackets_in_text_and_a_wrong_span_header_are_read():
    nodes = [Node(1, 2, 3, "NN", "joint"), Node(1, 3, 4, "NN", "joint"), Node(0, 1, 4, "SN", "context")]
    assert read_tree(BRACKETS) == Tree([0, 5, 8, 10], nodes)


def test_a_subtree_is_a_document_of_its_own():
    document = small_document()
    subtree = document.subtree(document.tree.nodes[1])
    assert " ".join(subtree.words) == "We ate . We drank and we left ."
    assert subtree.sentence_starts.tolist() == [0, 3]
    assert subtree.tree == Tree([0, 3, 5], [Node(0, 1, 2, "NN", "joint"), Node(0, 2, 3, "NN", "joint")])


def test_a_smaller_fraction_is_a_subset_of_the_chosen_genres():
    documents = [
        small_document(f"GUM_{genre}_{index}") for genre in ("news", "fiction") for index in range(8)
    ]
    quarter, everything = (
        {
            document.name
            for document in choose_documents(documents, small_settings(document_fraction=fraction))
        }
        for fraction in (0.25, 1.0)
    )
    assert len(quarter) == 2
    assert quarter < everything == {f"GUM_news_{index}" for index in range(8)}
    with pytest.raises(UserError, match="choose from fiction, news"):
        choose_documents(documents, small_settings(genres=["newz"]))


def test_gradients_reach_every_parameter():
    document, settings = small_document(), small_settings()
    objective = Objective(new_parser([document], settings), document.tags, settings, np.random.default_rng(0))
    objective([document, document]).backward()
    assert [name for name, weight in objective.named_parameters() if not weight.grad.any()] == []


def test_training_learns_a_document_by_heart():
    document = small_document()
    settings = small_settings(epochs=50, learning_rate=0.04, dropout=0.0, content_dropout=0.0)
    assert (
        score_given_tokens(train([document], [document], settings), [document])["end_to_end"]["full"] == 100
    )


def test_one_seed_gives_one_file(tmp_path):
    document = small_document()

    def weights(seed):
        train([document], [document], small_settings(epochs=2, seed=seed)).save(tmp_path / "weights")
        return (tmp_path / "weights").read_bytes()

    assert weights(0) == weights(0) != weights(1)


def test_the_conversion_matches_gums_own_on_every_edu(gum_files):
    n_edus = 0
    for name in (Path(path).stem for path in gum_files if path.endswith(".rsd")):
        rows = [line.split("\t") for line in gum_files[f"rst/dependencies/{name}.rsd"].strip().split("\n")]
        heads, relations, nuclearity, _ = to_dependencies(read_tree(gum_files[f"rst/lisp_nary/{name}.dis"]))
        assert heads == [int(row[6]) - 1 for row in rows], name
        assert relations == [coarse_class(row[7].partition("_")[0].lower()) for row in rows], name
        assert nuclearity == ["satellite" if row[7].endswith("_r") else "nucleus" for row in rows], name
        n_edus += len(rows)
    assert n_edus == 35_144


def test_the_recorded_scores_are_of_the_shipped_weights_and_meet_the_targets():
    recorded = json.loads(METRICS.read_text())
    assert recorded["sha256"] == hashlib.sha256(SHIPPED_WEIGHTS.read_bytes()).hexdigest()
    assert recorded["split"] == "test"
    assert recorded["segmentation_f1"] >= 88
    assert recorded["gold_edus"]["span"] >= 61
    assert recorded["gold_edus"]["full"] >= 36


def test_the_recorded_scores_can_be_recomputed(parser, gum_files):
    recorded = json.loads(METRICS.read_text())
    documents = gum.read_split(gum_files, "test")
    for found, wanted in [
        (score_given_tokens(parser, documents), recorded),
        (score_raw_text(parser, documents), recorded["raw_text"]),
        (score_right_branching(documents), recorded["right_branching"]),
    ]:
        for name, scores in found.items():
            # Another processor's rounding may turn a near tie.
            assert scores == pytest.approx(wanted[name], abs=0.2), name

"""Score a parser on annotated documents, in percent."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from docstrata.discourse.decoding import split_top_down
from docstrata.discourse.parser import Parser
from docstrata.discourse.parseval import parseval, segmentation_f1
from docstrata.discourse.relations import ELABORATION
from docstrata.discourse.tree import Node, Tree, to_dependencies, tree_table
from docstrata.discourse.trivial import trivial_trees
from docstrata.text.tokenize import tokenize
from studies.parser.documents import Document, token_table


def score_given_tokens(parser: Parser, documents: Sequence[Document]) -> dict[str, Any]:
    """Score from the corpus's tokens and paragraphs. The parser finds the sentences itself."""
    gold = [document.tree for document in documents]
    predicted = list(parser.trees(token_table(documents)))
    return {
        "segmentation_f1": round(segmentation_f1(gold, predicted), 2),
        "gold_edus": _parseval(gold, _parse_gold_edus(parser, documents)),
        "end_to_end": _parseval(gold, predicted),
    }


def score_raw_text(parser: Parser, documents: Sequence[Document]) -> dict[str, Any]:
    """Score through docstrata's tokenizer. An EDU's start is right if it is the same character."""
    tokens = tokenize(document.text for document in documents)
    gold = [_by_characters(document.tree, document.starts.tolist()) for document in documents]
    predicted = list(map(_by_characters, parser.trees(tokens), tokens["starts"].to_pylist()))
    return {
        "segmentation_f1": round(segmentation_f1(gold, predicted), 2),
        "end_to_end": _parseval(gold, predicted),
    }


def score_dependencies(parser: Parser, documents: Sequence[Document]) -> dict[str, Any]:
    """Count how often the root and each EDU's head are right, over gold EDUs and beside trivial trees."""
    gold = [to_dependencies(document.tree).heads for document in documents]
    found = tree_table(_parse_gold_edus(parser, documents))
    parsed = found["heads"].to_pylist()
    chain = trivial_trees(found, "chain")["heads"].to_pylist()
    flat = trivial_trees(found, "flat")["heads"].to_pylist()

    def roots_right(predicted: list[list[int]]) -> float:
        return _percent(
            [wanted.index(-1) == heads.index(-1) for wanted, heads in zip(gold, predicted, strict=True)]
        )

    def heads_right(predicted: list[list[int]]) -> float:
        return _percent(np.concatenate(gold) == np.concatenate(predicted))

    return {
        "trees": len(documents),
        "root_accuracy": {"parser": roots_right(parsed), "first_edu": roots_right(flat)},
        "head_accuracy": {
            "parser": heads_right(parsed),
            "chain": heads_right(chain),
            "flat": heads_right(flat),
        },
    }


def score_right_branching(documents: Sequence[Document]) -> dict[str, Any]:
    """Score a parser that learnt nothing, but is given the gold sentences and paragraphs."""
    gold = [document.tree for document in documents]
    sentences = [Tree(document.sentence_starts.tolist(), []) for document in documents]
    return {
        "segmentation_f1": round(segmentation_f1(gold, sentences), 2),
        "gold_edus": _parseval(gold, [_right_branching(document) for document in documents]),
    }


def _right_branching(document: Document) -> Tree:
    """Split at the first paragraph start, or else the first sentence start, or else the first EDU."""
    starts = document.tree.edu_starts
    strength = np.isin(starts, document.sentence_starts) + 2 * np.isin(starts, document.paragraph_starts)
    spans = split_top_down(
        lambda candidates: strength[candidates.middle], np.array([0]), np.array([len(starts)])
    )
    return Tree(
        starts,
        [Node(start, middle, end, "NS", ELABORATION) for start, middle, end in zip(*spans, strict=True)],
    )


def _parse_gold_edus(parser: Parser, documents: Sequence[Document]) -> list[Tree]:
    return list(parser.trees(token_table(documents), [document.tree.edu_starts for document in documents]))


def _by_characters(tree: Tree, token_starts: list[int]) -> Tree:
    return Tree([token_starts[token] for token in tree.edu_starts], tree.nodes)


def _parseval(gold: Sequence[Tree], predicted: Sequence[Tree]) -> dict[str, float]:
    return {name: round(score, 2) for name, score in parseval(gold, predicted).items()}


def _percent(is_right: Sequence[bool] | np.ndarray) -> float:
    return round(100 * float(np.mean(is_right)), 2)

"""Score parser weights on GUM: python -m studies.parser.score WEIGHTS SCORES {dev,test}"""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

import torch

from docstrata.discourse.parser import Parser
from docstrata.members.encoder.for_parser import with_encoder
from docstrata.system.console import command_line
from studies.parser import gum
from studies.parser.measures import (
    score_dependencies,
    score_given_tokens,
    score_raw_text,
    score_right_branching,
)
from studies.parser.strong import RememberingEncoder


def score(weights: Path, files: dict[str, str], split: str) -> dict[str, Any]:
    """Return every score of these weights on one split of GUM."""
    parser = Parser.load(with_encoder(weights))
    if parser.encoder:
        parser.encoder = RememberingEncoder(parser.encoder.source)
    documents = gum.read_split(files, split)
    plain = [document.lower_cased().without_paragraphs() for document in documents]
    subtrees = [document.subtree(node) for document in documents for node in document.review_sized_nodes()]
    scores = {
        "sha256": hashlib.sha256(weights.read_bytes()).hexdigest(),
        "split": split,
        **score_given_tokens(parser, documents),
        "raw_text": score_raw_text(parser, documents),
        "lower_cased_without_paragraphs": score_given_tokens(parser, plain),
        "right_branching": score_right_branching(documents),
        "whole_documents": score_dependencies(parser, documents),
        "review_sized_subtrees": score_dependencies(parser, subtrees),
    }
    # GENTLE is a second test set, so it stays out of the scores that settings are chosen by.
    if split == "test":
        scores["gentle"] = score_given_tokens(parser, gum.read_split(files, "test2"))
    return scores


def main(weights: Path, out: Path, split: str) -> None:
    """Write the scores to `out` as JSON."""
    torch.set_num_threads(1)
    scores = score(weights, gum.read_files(), split)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(json.dumps(scores, indent=2) + "\n")


if __name__ == "__main__":
    with command_line():
        main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])

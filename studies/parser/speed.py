"""Time a parser on one thread: python -m studies.parser.speed [WEIGHTS or strong]"""

import os
import statistics
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import torch

from docstrata.config.workspace import find_parser_weights
from docstrata.discourse.parser import Parser
from docstrata.members.encoder.for_parser import with_encoder
from docstrata.system.console import command_line
from docstrata.text.tokenize import tokenize
from studies.parser import gum
from studies.parser.documents import token_table

REPEATS = 5


def tokens_per_second(parser: Parser, tokens: pa.Table) -> float:
    """Take the median of short runs by the process's CPU time, which other work disturbs least."""
    seconds = []
    for _ in range(1 if parser.encoder else REPEATS):
        started = time.process_time()
        parser.parse(tokens)
        seconds.append(time.process_time() - started)
    return pc.sum(pc.list_value_length(tokens["words"])).as_py() / statistics.median(seconds)


def main(weights: str | None = None) -> None:
    """Print the speed on ordinary documents and on the two hardest kinds."""
    os.environ["OMP_NUM_THREADS"] = "1"  # for an encoder
    torch.set_num_threads(1)
    parser = Parser.load(with_encoder(find_parser_weights(weights, Path())))
    documents = gum.read_split(gum.read_files(), "dev")
    subtrees = [document.subtree(node) for document in documents for node in document.review_sized_nodes()]
    inputs = {
        "review-sized subtrees of GUM dev": token_table(subtrees),
        "whole documents of GUM dev": token_table(documents),
        "50,000 words with no full stop": tokenize(
            ["and then the film went on because nobody stopped it " * 5000]
        ),
        "10,000 one-word paragraphs": tokenize(["item\n\n" * 10_000]),
    }
    for name, tokens in inputs.items():
        print(f"{tokens_per_second(parser, tokens):8,.0f} tokens/s  {name}")


if __name__ == "__main__":
    with command_line():
        main(*sys.argv[1:2])

"""The RST parser: tokens in, trees out."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from docstrata.discourse.decoding import split_top_down
from docstrata.discourse.features import BREAK, DOCUMENT_BREAK, PARAGRAPH_BREAK, featurize
from docstrata.discourse.network import OPENS_EDU, TOKEN_WINDOW, Network, Sizes
from docstrata.discourse.relations import NUCLEARITIES, RELATIONS
from docstrata.discourse.sections import join_sections, section_starts
from docstrata.discourse.tree import Node, Tree, tree_table
from docstrata.ragged.indices import offsets_of
from docstrata.system.errors import UserError
from docstrata.system.memory import moving_to_gpu

# The one key of a weights file's metadata. Its number changes with the features or the network.
FORMAT = "docstrata-parser-1"
# Small batches stay in a CPU's cache; a GPU needs large ones to be kept busy.
CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 8_000, 200_000


class Section(NamedTuple):
    """A document, or a part of a very long one."""

    words: pa.Array
    breaks: np.ndarray  # the strength of the break before each token
    opens_edu: np.ndarray | None  # for each token, where the EDUs are given


class Parser:
    """Segments documents into EDUs and builds a labelled tree over them."""

    def __init__(self, network: Network, words: Sequence[str], labels: Sequence[tuple[str, str]]) -> None:
        """`words` are sorted by frequency; a label is a nuclearity and a relation."""
        self.network = network
        self.vocabulary = {word: index for index, word in enumerate(words, start=1)}
        self.labels = list(labels)

    @classmethod
    def load(cls, path: Path, device: torch.device | str = "cpu") -> Self:
        if not path.is_file():
            raise UserError(f"there is no file of parser weights at {path}; check the path")
        return cls.from_bytes(path.read_bytes(), device, str(path))

    @classmethod
    def from_bytes(cls, data: bytes, device: torch.device | str = "cpu", name: str = "the parser") -> Self:
        try:
            weights = {key: weight.float() for key, weight in load(data).items()}
            # safetensors reads metadata only from a file. It is in the JSON after the first 8 bytes.
            metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
            header = json.loads(metadata[FORMAT])
            words, labels = header["words"], [(roles, relation) for roles, relation in header["labels"]]
            # Loading must not move the random state of a seeded run that uses the parser.
            with torch.random.fork_rng(devices=[]):
                network = Network(Sizes(**header["sizes"]), len(words) + 1, len(labels))
            network.load_state_dict(weights)
            is_sound = all(weight.isfinite().all() for weight in weights.values()) and all(
                roles in NUCLEARITIES and relation in RELATIONS for roles, relation in labels
            )
        except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError):
            is_sound = False
        if not is_sound:
            raise UserError(
                f"{name} is damaged, or holds no weights for this version of the parser; "
                "use the shipped weights, or a file that studies/parser wrote"
            )
        with moving_to_gpu():
            return cls(network.to(device).eval(), words, labels)

    def save(self, path: Path) -> None:
        header = {"sizes": asdict(self.network.sizes), "words": list(self.vocabulary), "labels": self.labels}
        weights = {name: weight.half().cpu() for name, weight in self.network.state_dict().items()}
        path.write_bytes(save(weights, metadata={FORMAT: json.dumps(header)}))

    def parse(self, tokens: pa.Table) -> pa.Table:
        """A row of TREES for each row of TOKENS."""
        return tree_table(self.trees(tokens))

    def trees(self, tokens: pa.Table, edu_starts: Sequence[Sequence[int]] | None = None) -> Iterator[Tree]:
        """The constituency tree of each row of TOKENS, over the given EDUs if there are any."""
        cuts: list[list[int]] = []
        sections: list[Section] = []
        columns = zip(tokens["words"], tokens["paragraph_starts"], tokens["sentence_starts"], strict=True)
        for row, (words, paragraphs, sentences) in enumerate(columns):
            given = None if edu_starts is None else edu_starts[row]
            paragraph_starts = paragraphs.values.to_numpy()
            places = (paragraph_starts, sentences.values.to_numpy()) if given is None else (given,)
            cuts.append([int(start) for start in section_starts(len(words), *places)])
            sections += _cut_sections(words.values, paragraph_starts, given, cuts[-1])

        on_cpu = next(self.network.parameters()).device.type == "cpu"
        batches = _batches(sections, CPU_BATCH_TOKENS if on_cpu else GPU_BATCH_TOKENS)
        parsed = (tree for batch in batches for tree in self._parse_batch(batch))
        for starts in cuts:
            yield join_sections(list(islice(parsed, len(starts))), starts)

    @torch.inference_mode()
    def _parse_batch(self, sections: list[Section]) -> list[Tree]:
        words, breaks, given = zip(*sections, strict=True)
        features = featurize(pa.concat_arrays(words), np.concatenate(breaks), self.vocabulary)
        tokens = self.network.read_tokens(features)
        boundaries = self.network.boundary_logits(tokens)
        if given[0] is None:
            opens_edu = (boundaries[:, OPENS_EDU] > 0).cpu().numpy() | (features[:, BREAK] >= PARAGRAPH_BREAK)
        else:
            opens_edu = np.concatenate(given) | (features[:, BREAK] == DOCUMENT_BREAK)
        edu_starts = np.flatnonzero(opens_edu)
        edus = self.network.read_edus(features, tokens, boundaries, edu_starts)

        edges = np.flatnonzero(edus.breaks == DOCUMENT_BREAK)
        table = self.network.split_encoder.table(edus)
        spans = split_top_down(
            lambda candidates: self.network.split_scores(table, edus, candidates).cpu().numpy(),
            edges[:-1],
            edges[1:],
        )
        labels = self.network.label_logits(edus, spans).argmax(dim=1).tolist() if len(spans.start) else []

        n_nodes = np.diff(edges) - 1
        local_spans = (np.stack(spans) - np.repeat(edges[:-1], n_nodes)).T.tolist()
        nodes = [Node(*span, *self.labels[label]) for span, label in zip(local_spans, labels, strict=True)]
        return [
            Tree((starts - starts[0]).tolist(), nodes[first : first + len(starts) - 1])
            for starts, first in zip(np.split(edu_starts, edges[1:-1]), offsets_of(n_nodes), strict=True)
        ]


def _cut_sections(
    words: pa.Array, paragraph_starts: np.ndarray, edu_starts: Sequence[int] | None, cuts: list[int]
) -> Iterator[Section]:
    breaks = np.zeros(len(words), dtype=np.int8)
    breaks[paragraph_starts] = PARAGRAPH_BREAK
    breaks[cuts] = DOCUMENT_BREAK
    opens_edu = None if edu_starts is None else np.isin(np.arange(len(words)), edu_starts)
    for start, end in pairwise([*cuts, len(words)]):
        part = slice(start, end)
        yield Section(words[part], breaks[part], None if opens_edu is None else opens_edu[part])


def _batches(sections: list[Section], budget: int) -> Iterator[list[Section]]:
    batch: list[Section] = []
    size = 0
    for section in sections:
        batch.append(section)
        # A one-word section still fills a whole window of the network.
        size += max(len(section.words), TOKEN_WINDOW)
        if size >= budget:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch

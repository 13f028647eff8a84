"""The RST parser turns a table of tokens into trees."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import torch

from docstrata.discourse.decoding import split_top_down
from docstrata.discourse.features import BREAK, DOCUMENT_BREAK, PARAGRAPH_BREAK, featurize
from docstrata.discourse.network import OPENS_EDU, TOKEN_WINDOW, Edus, Network, Sizes, Spans
from docstrata.discourse.pretrained import TokenEncoder
from docstrata.discourse.relations import NUCLEARITIES, RELATIONS
from docstrata.discourse.sections import join_sections, section_starts
from docstrata.discourse.tree import Node, Tree, tree_table
from docstrata.discourse.weights_file import WeightsFile, damaged
from docstrata.system.errors import UserError
from docstrata.system.memory import moving_to_gpu

# Small batches stay in a CPU's cache; a GPU needs large ones to be kept busy.
CPU_BATCH_TOKENS = 8_000
GPU_BATCH_TOKENS = 200_000


class Section(NamedTuple):
    """The network reads this much at once: a document, or a part of a very long one."""

    words: pa.Array
    breaks: np.ndarray  # the strength of the break before each token
    opens_edu: np.ndarray | None  # for each token, where the EDUs are given


class Parser:
    """It segments documents into EDUs and builds a labelled tree over them."""

    def __init__(
        self,
        network: Network,
        words: Sequence[str],
        labels: Sequence[tuple[str, str]],
        encoder: TokenEncoder | None = None,
    ) -> None:
        """`words` are sorted by frequency; a label is a nuclearity and a relation."""
        self.network = network
        self.encoder = encoder
        self.vocabulary = {word: index for index, word in enumerate(words, start=1)}
        self.labels = list(labels)

    @classmethod
    def load(cls, path: Path, device: torch.device | str = "cpu") -> Self:
        """Open a file of weights. A strong parser's file must hold its encoder too."""
        if not path.is_file():
            raise UserError(f"there is no file of parser weights at {path}; check the path")
        return cls.from_bytes(path.read_bytes(), device, str(path))

    @classmethod
    def from_bytes(cls, data: bytes, device: torch.device | str = "cpu", name: str = "the parser") -> Self:
        """Open the content of a file of weights. `name` stands for it in an error."""
        stored = WeightsFile.from_bytes(data, name)
        if stored.source and not stored.encoder_files:
            raise UserError(
                f"{name} lacks its encoder, {stored.source.name}; "
                "load the path that docstrata.members.encoder.for_parser.with_encoder gives for it"
            )
        try:
            words = stored.header["words"]
            labels = [(nuclearity, relation) for nuclearity, relation in stored.header["labels"]]
            network = _stored_network(stored)
            encoder = TokenEncoder(stored.source, *stored.encoder_files) if stored.source else None
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # ONNX Runtime and tokenizers raise a bare Exception for a bad file
            raise damaged(name) from error
        is_finite = all(weight.isfinite().all() for weight in network.state_dict().values())
        is_known = all(
            nuclearity in NUCLEARITIES and relation in RELATIONS for nuclearity, relation in labels
        )
        if not (is_finite and is_known):
            raise damaged(name)
        with moving_to_gpu():
            return cls(network.to(device).eval(), words, labels, encoder)

    def save(self, path: Path) -> None:
        """Write the weights in half precision. An encoder is only named in the file."""
        header = {"sizes": asdict(self.network.sizes), "words": list(self.vocabulary), "labels": self.labels}
        weights = {name: weight.half().cpu().numpy() for name, weight in self.network.state_dict().items()}
        source = self.encoder.source if self.encoder else None
        path.write_bytes(WeightsFile(header, weights, source).to_bytes())

    def parse(self, tokens: pa.Table) -> pa.Table:
        """Return each document's dependency tree, as a row of TREES for each row of TOKENS."""
        return tree_table(self.trees(tokens))

    def trees(self, tokens: pa.Table, edu_starts: Sequence[Sequence[int]] | None = None) -> Iterator[Tree]:
        """Yield the constituency tree of each row of TOKENS, over the given EDUs if there are any."""
        document_cuts: list[list[int]] = []
        sections: list[Section] = []
        columns = zip(tokens["words"], tokens["paragraph_starts"], tokens["sentence_starts"], strict=True)
        for row, (words, paragraphs, sentences) in enumerate(columns):
            paragraph_starts = paragraphs.values.to_numpy()
            if edu_starts is None:
                given = None
                cuts = section_starts(len(words), paragraph_starts, sentences.values.to_numpy())
            else:
                given = edu_starts[row]
                cuts = section_starts(len(words), given)
            document_cuts.append(cuts)
            sections += _cut_sections(words.values, paragraph_starts, given, cuts)

        # An encoder runs on the CPU wherever the network is.
        on_cpu = self._device.type == "cpu" or self.encoder is not None
        batches = _batches(sections, CPU_BATCH_TOKENS if on_cpu else GPU_BATCH_TOKENS)
        parsed = (tree for batch in batches for tree in self._parse_batch(batch))
        for cuts in document_cuts:
            yield join_sections(list(islice(parsed, len(cuts))), cuts)

    def read_tokens(self, words: pa.Array, breaks: np.ndarray) -> tuple[np.ndarray, torch.Tensor]:
        """Return the features and the state of each token, for documents laid end to end."""
        features = featurize(words, breaks, self.vocabulary)
        states = None
        if self.encoder:
            states = torch.as_tensor(self.encoder.states(words.to_pylist(), breaks), device=self._device)
        return features, self.network.read_tokens(features, states)

    def decode(self, features: np.ndarray, tokens: torch.Tensor, given: np.ndarray | None) -> list[Tree]:
        """Build a tree for each document that `read_tokens` read. `given` marks the tokens that open EDUs."""
        boundaries = self.network.boundary_logits(tokens)
        if given is None:
            opens_edu = (boundaries[:, OPENS_EDU] > 0).cpu().numpy() | (features[:, BREAK] >= PARAGRAPH_BREAK)
        else:
            opens_edu = given | (features[:, BREAK] == DOCUMENT_BREAK)
        edu_starts = np.flatnonzero(opens_edu)
        edus = self.network.read_edus(features, tokens, boundaries, edu_starts)
        document_edges = np.flatnonzero(edus.breaks == DOCUMENT_BREAK)  # in EDUs
        nodes = self._nodes(edus, document_edges)

        trees = []
        first_node = 0
        for first_edu, after_edu in pairwise(document_edges.tolist()):
            starts = edu_starts[first_edu:after_edu] - edu_starts[first_edu]
            after_node = first_node + len(starts) - 1
            document_nodes = [node.shifted(-first_edu) for node in nodes[first_node:after_node]]
            trees.append(Tree(starts.tolist(), document_nodes))
            first_node = after_node
        return trees

    @property
    def _device(self) -> torch.device:
        return next(self.network.parameters()).device

    @torch.inference_mode()
    def _parse_batch(self, sections: list[Section]) -> list[Tree]:
        words, breaks, given = zip(*sections, strict=True)
        features, tokens = self.read_tokens(pa.concat_arrays(words), np.concatenate(breaks))
        opens_edu = None if given[0] is None else np.concatenate(given)
        return self.decode(features, tokens, opens_edu)

    def _nodes(self, edus: Edus, document_edges: np.ndarray) -> list[Node]:
        """Return every document's labelled nodes in turn, with EDUs numbered across the batch."""
        table = self.network.split_encoder.table(edus)

        def score(candidates: Spans) -> np.ndarray:
            return self.network.split_scores(table, edus, candidates).cpu().numpy()

        spans = split_top_down(score, document_edges[:-1], document_edges[1:])
        if not len(spans.start):
            return []
        labels = self.network.label_logits(edus, spans).argmax(dim=1).tolist()
        edges = np.column_stack(spans).tolist()
        return [Node(*span, *self.labels[label]) for span, label in zip(edges, labels, strict=True)]


def _stored_network(stored: WeightsFile) -> Network:
    sizes = Sizes(**stored.header["sizes"])
    n_words = len(stored.header["words"]) + 1  # with the unknown word
    encoder_width = stored.source.width if stored.source else 0
    # Loading must not move the random state of a seeded run that uses the parser.
    with torch.random.fork_rng(devices=[]):
        network = Network(sizes, n_words, len(stored.header["labels"]), encoder_width=encoder_width)
    network.load_state_dict({key: torch.tensor(array).float() for key, array in stored.weights.items()})
    return network


def _cut_sections(
    words: pa.Array, paragraph_starts: np.ndarray, edu_starts: Sequence[int] | None, cuts: list[int]
) -> Iterator[Section]:
    breaks = np.zeros(len(words), dtype=np.int8)
    breaks[paragraph_starts] = PARAGRAPH_BREAK
    breaks[cuts] = DOCUMENT_BREAK
    is_given = np.isin(np.arange(len(words)), [] if edu_starts is None else edu_starts)
    for start, end in pairwise([*cuts, len(words)]):
        opens_edu = None if edu_starts is None else is_given[start:end]
        yield Section(words[start:end], breaks[start:end], opens_edu)


def _batches(sections: list[Section], budget: int) -> Iterator[list[Section]]:
    batch: list[Section] = []
    size = 0
    for section in sections:
        batch.append(section)
        # A one-word section still fills a whole window of the network.
        size += max(len(section.words), TOKEN_WINDOW)
        if size >= budget:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch

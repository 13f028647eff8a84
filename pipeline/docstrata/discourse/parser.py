"""The RST parser: tokens in, trees out."""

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
from docstrata.discourse.network import OPENS_EDU, TOKEN_WINDOW, Network, Sizes
from docstrata.discourse.pretrained import TokenEncoder
from docstrata.discourse.relations import NUCLEARITIES, RELATIONS
from docstrata.discourse.sections import join_sections, section_starts
from docstrata.discourse.tree import Node, Tree, tree_table
from docstrata.discourse.weights_file import FORMAT as FORMAT
from docstrata.discourse.weights_file import WeightsFile, damaged
from docstrata.ragged.indices import offsets_of
from docstrata.system.errors import UserError
from docstrata.system.memory import moving_to_gpu

# Small batches stay in a CPU's cache; a GPU needs large ones to be kept busy.
CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 8_000, 200_000


class Section(NamedTuple):
    """A document, or a part of a very long one."""

    words: pa.Array
    breaks: np.ndarray  # the strength of the break before each token
    opens_edu: np.ndarray | None  # for each token, where the EDUs are given


class Parser:
    """Segments documents into EDUs and builds a labelled tree over them."""

    def __init__(
        self,
        network: Network,
        words: Sequence[str],
        labels: Sequence[tuple[str, str]],
        encoder: TokenEncoder | None = None,
    ) -> None:
        """`words` are sorted by frequency; a label is a nuclearity and a relation."""
        self.network, self.encoder = network, encoder
        self.vocabulary = {word: index for index, word in enumerate(words, start=1)}
        self.labels = list(labels)

    @classmethod
    def load(cls, path: Path, device: torch.device | str = "cpu") -> Self:
        if not path.is_file():
            raise UserError(f"there is no file of parser weights at {path}; check the path")
        return cls.from_bytes(path.read_bytes(), device, str(path))

    @classmethod
    def from_bytes(cls, data: bytes, device: torch.device | str = "cpu", name: str = "the parser") -> Self:
        header, arrays, source, encoder_files = WeightsFile.from_bytes(data, name)
        if source and not encoder_files:
            raise UserError(
                f"{name} lacks its encoder, {source.name}; "
                "load the path that docstrata.members.encoder.for_parser.with_encoder gives for it"
            )
        try:
            weights = {key: torch.tensor(array).float() for key, array in arrays.items()}
            words, labels = header["words"], [(roles, relation) for roles, relation in header["labels"]]
            sizes, width = Sizes(**header["sizes"]), source.width if source else 0
            # Loading must not move the random state of a seeded run that uses the parser.
            with torch.random.fork_rng(devices=[]):
                network = Network(sizes, len(words) + 1, len(labels), encoder_width=width)
            network.load_state_dict(weights)
            encoder = TokenEncoder(source, *encoder_files) if source else None
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # ONNX Runtime and tokenizers raise a bare Exception for a bad file
            raise damaged(name) from error
        if not all(weight.isfinite().all() for weight in weights.values()) or not all(
            roles in NUCLEARITIES and relation in RELATIONS for roles, relation in labels
        ):
            raise damaged(name)
        with moving_to_gpu():
            return cls(network.to(device).eval(), words, labels, encoder)

    def save(self, path: Path) -> None:
        """An encoder is only named in the file."""
        header = {"sizes": asdict(self.network.sizes), "words": list(self.vocabulary), "labels": self.labels}
        weights = {name: weight.half().cpu().numpy() for name, weight in self.network.state_dict().items()}
        path.write_bytes(
            WeightsFile(header, weights, self.encoder.source if self.encoder else None).to_bytes()
        )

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
        # An encoder runs on the CPU wherever the network is.
        batches = _batches(sections, CPU_BATCH_TOKENS if on_cpu or self.encoder else GPU_BATCH_TOKENS)
        parsed = (tree for batch in batches for tree in self._parse_batch(batch))
        for starts in cuts:
            yield join_sections(list(islice(parsed, len(starts))), starts)

    def read_tokens(self, words: pa.Array, breaks: np.ndarray) -> tuple[np.ndarray, torch.Tensor]:
        """The features and the state of each token, for documents laid end to end."""
        features, states = featurize(words, breaks, self.vocabulary), None
        if self.encoder:
            device = next(self.network.parameters()).device
            states = torch.as_tensor(self.encoder.states(words.to_pylist(), breaks), device=device)
        return features, self.network.read_tokens(features, states)

    @torch.inference_mode()
    def _parse_batch(self, sections: list[Section]) -> list[Tree]:
        words, breaks, given = zip(*sections, strict=True)
        features, tokens = self.read_tokens(pa.concat_arrays(words), np.concatenate(breaks))
        return self.decode(features, tokens, None if given[0] is None else np.concatenate(given))

    def decode(self, features: np.ndarray, tokens: torch.Tensor, given: np.ndarray | None) -> list[Tree]:
        """A tree for each document that `read_tokens` read. `given` marks the tokens that open EDUs."""
        boundaries = self.network.boundary_logits(tokens)
        if given is None:
            opens_edu = (boundaries[:, OPENS_EDU] > 0).cpu().numpy() | (features[:, BREAK] >= PARAGRAPH_BREAK)
        else:
            opens_edu = given | (features[:, BREAK] == DOCUMENT_BREAK)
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

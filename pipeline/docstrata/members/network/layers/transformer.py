"""A pretrained transformer as the unit encoder: it reads each sentence or EDU on its own."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from docstrata.members.encoder.pieces import Pieces, Reading
from docstrata.members.encoder.pretrained import build_empty, describe, load_pretrained
from docstrata.ragged.batch import Segments

CONFIG_FILE, TOKENIZER_FILE = "transformer_config.json", "transformer_tokenizer.json"
READING_FILE = "transformer_reading.json"
# Positions in a sub-batch, and the share of them that may be padding. A CPU pays for every position
# and gains from staying in its cache; a GPU pays for every call.
CPU_LIMITS, GPU_LIMITS = (1024, 0.1), (16_384, 0.4)
USUAL_POSITIONS = 512  # for a model that states no limit


class Transformer(nn.Module):
    """Both constructors return it in evaluation mode."""

    def __init__(self, model: Any, pieces: Pieces) -> None:
        super().__init__()
        self.model, self.pieces = model, pieces
        self.width: int = model.config.hidden_size
        self.window = _n_positions(model) - len(pieces.opening) - len(pieces.closing)

    @classmethod
    def load(cls, name_or_folder: str | Path) -> "Transformer":
        return cls(*load_pretrained(name_or_folder)).eval()

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Transformer":
        """Offline. The weights are arbitrary until load_state_dict sets them."""
        reading = Reading(**json.loads(files[READING_FILE])) if READING_FILE in files else None
        pieces = Pieces(files[TOKENIZER_FILE].decode(), reading)
        return cls(build_empty(files[CONFIG_FILE].decode()), pieces).eval()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Transformer":
        arrays = safetensors.torch.load(data)
        names = arrays.keys() & {CONFIG_FILE, TOKENIZER_FILE, READING_FILE}
        files = {name: arrays.pop(name).numpy().tobytes() for name in names}
        with torch.random.fork_rng(devices=[]):
            transformer = cls.from_files(files)
        transformer.load_state_dict(arrays)
        return transformer

    def to_bytes(self) -> bytes:
        """One safetensors file, with the weights and, as arrays of bytes, the files."""
        files = {name: torch.tensor(np.frombuffer(data, np.uint8)) for name, data in self.files().items()}
        weights = {key: each.contiguous() for key, each in self.state_dict().items()}
        return safetensors.torch.save(files | weights)

    def files(self) -> dict[str, bytes]:
        files = {CONFIG_FILE: describe(self.model), TOKENIZER_FILE: self.pieces.description}
        if self.pieces.reading:
            files[READING_FILE] = json.dumps(self.pieces.reading._asdict(), indent=2)
        return {name: content.encode() for name, content in files.items()}

    def embed(self, ids: Tensor) -> Tensor:
        """[pieces] to [pieces, embedding width], before positions are added."""
        return self.model.get_input_embeddings()(ids)

    def forward(self, embedded: Tensor, units: Segments) -> Tensor:
        """[units, width]: the mean state, special tokens included, as in sentence-transformers."""
        vectors = embedded.new_zeros(len(units), self.width)
        if not units.n_rows:
            return vectors
        # A long unit is read in windows of nearly equal size, and an empty one in none.
        lengths = units.lengths.to(embedded.device)
        per_unit = Segments.of_lengths(-(-lengths // self.window))
        totals, counts = lengths[per_unit.owners], per_unit.lengths[per_unit.owners]
        sizes = totals // counts + (per_unit.positions < totals % counts)
        means = self._read(embedded, Segments.of_lengths(sizes))
        return vectors.index_add(0, per_unit.owners, (means * (sizes / totals)[:, None]).to(vectors.dtype))

    def _read(self, embedded: Tensor, windows: Segments) -> Tensor:
        """[windows, width]"""
        device, n_opening = embedded.device, len(self.pieces.opening)
        special = torch.tensor(self.pieces.opening + self.pieces.closing, dtype=torch.int64, device=device)
        table = torch.cat([self.embed(special), embedded])
        sizes, order = windows.lengths.sort(descending=True, stable=True)
        starts = windows.offsets[order] + len(special)
        limits = CPU_LIMITS if device.type == "cpu" else GPU_LIMITS
        indices, masks = [], []  # for each sub-batch, [windows, positions]
        for rows, n_positions in _sub_batches(sizes.cpu().numpy() + len(special), *limits):
            position, size = torch.arange(n_positions, device=device), sizes[rows, None]
            index = torch.where(position < n_opening, position, starts[rows, None] + position - n_opening)
            index = torch.where(position < n_opening + size, index, position - size)
            masks.append(position < size + len(special))
            # Padding repeats the window's own first row, so nothing of a neighbour enters it.
            indices.append(torch.where(masks[-1], index, index[:, :1]).flatten())

        # One gather for all, since the backward pass of each would fill a tensor of the table's size.
        inputs = functional.embedding(torch.cat(indices), table).split([len(index) for index in indices])
        means = []
        for flat, mask in zip(inputs, masks, strict=True):
            output = self.model(inputs_embeds=flat.unflatten(0, mask.shape), attention_mask=mask.long())
            means.append((output.last_hidden_state * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))
        return torch.cat(means)[order.argsort()]


def _sub_batches(lengths: np.ndarray, budget: int, most_padding: float) -> Iterator[tuple[slice, int]]:
    """Runs of the falling lengths, each with the length that it is padded to."""
    start = 0
    while start < len(lengths):
        longest = int(lengths[start])
        run = lengths[start : start + max(1, budget // longest)]
        filled = run.cumsum() / (longest * np.arange(1, len(run) + 1))
        stop = start + int((filled >= 1 - most_padding).sum())
        yield slice(start, stop), longest
        start = stop


def _n_positions(model: Any) -> int:
    # RoBERTa and MPNet number their positions from just past the padding index.
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    stated = getattr(model.config, "max_position_embeddings", None) or 0
    return (stated if stated > 0 else USUAL_POSITIONS) - (0 if padding is None else padding + 1)

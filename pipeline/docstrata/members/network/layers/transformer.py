"""Use a pretrained transformer as the unit encoder. It reads each sentence or EDU by itself."""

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

CONFIG_FILE = "transformer_config.json"
TOKENIZER_FILE = "transformer_tokenizer.json"
READING_FILE = "transformer_reading.json"
# These are the positions in a sub-batch, and the share of them that may be padding. A CPU pays for every
# position and gains from staying in its cache; a GPU pays for every call.
CPU_LIMITS = (1024, 0.1)
GPU_LIMITS = (16_384, 0.4)
USUAL_POSITIONS = 512  # for a model that states no limit


class Transformer(nn.Module):
    """This pairs a Hugging Face encoder with its tokenizer. Each class method gives it in evaluation mode."""

    def __init__(self, model: Any, pieces: Pieces) -> None:
        super().__init__()
        self.model = model
        self.pieces = pieces
        self.width: int = model.config.hidden_size
        self.window = _n_positions(model) - len(pieces.opening) - len(pieces.closing)

    @classmethod
    def load(cls, name_or_folder: str | Path) -> "Transformer":
        """Load a pretrained model from a folder, or by its name on the hub."""
        model, pieces = load_pretrained(name_or_folder)
        return cls(model, pieces).eval()

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Transformer":
        """Rebuild it offline from what `files` gave. Its weights are arbitrary until they are loaded."""
        reading = None
        if READING_FILE in files:
            reading = Reading(**json.loads(files[READING_FILE]))
        pieces = Pieces(files[TOKENIZER_FILE].decode(), reading)
        return cls(build_empty(files[CONFIG_FILE].decode()), pieces).eval()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Transformer":
        """Rebuild it, with its weights, from what `to_bytes` gave."""
        arrays = safetensors.torch.load(data)
        names = arrays.keys() & {CONFIG_FILE, TOKENIZER_FILE, READING_FILE}
        files = {name: arrays.pop(name).numpy().tobytes() for name in names}
        with torch.random.fork_rng(devices=[]):
            transformer = cls.from_files(files)
        transformer.load_state_dict(arrays)
        return transformer

    def to_bytes(self) -> bytes:
        """Return one safetensors file, which holds the weights and, as arrays of bytes, the files."""
        files = {name: torch.tensor(np.frombuffer(data, np.uint8)) for name, data in self.files().items()}
        weights = {name: tensor.contiguous() for name, tensor in self.state_dict().items()}
        return safetensors.torch.save(files | weights)

    def files(self) -> dict[str, bytes]:
        """Return all that describes it but its weights."""
        files = {CONFIG_FILE: describe(self.model), TOKENIZER_FILE: self.pieces.description}
        if self.pieces.reading:
            files[READING_FILE] = json.dumps(self.pieces.reading._asdict(), indent=2)
        return {name: content.encode() for name, content in files.items()}

    def embed(self, ids: Tensor) -> Tensor:
        """Return each piece's embedding, before positions are added."""
        return self.model.get_input_embeddings()(ids)

    def forward(self, embedded: Tensor, units: Segments) -> Tensor:
        """Return each unit's mean state. Special tokens count, as they do in sentence-transformers."""
        vectors = embedded.new_zeros(len(units), self.width)
        if not units.n_rows:
            return vectors
        # A long unit is read in windows of nearly equal size, and an empty one in none.
        lengths = units.lengths.to(embedded.device)
        windows = Segments.of_lengths(-(-lengths // self.window))  # the windows of each unit
        unit_lengths = lengths[windows.owners]
        n_windows = windows.lengths[windows.owners]
        takes_one_more = windows.positions < unit_lengths % n_windows
        sizes = unit_lengths // n_windows + takes_one_more
        means = self._read(embedded, Segments.of_lengths(sizes))
        weighted = means * (sizes / unit_lengths)[:, None]
        return vectors.index_add(0, windows.owners, weighted.to(vectors.dtype))

    def _read(self, embedded: Tensor, windows: Segments) -> Tensor:
        """Return each window's mean state. Windows of similar size share a padded sub-batch."""
        device = embedded.device
        special = torch.tensor(self.pieces.opening + self.pieces.closing, dtype=torch.int64, device=device)
        table = torch.cat([self.embed(special), embedded])
        sizes, order = windows.lengths.sort(descending=True, stable=True)
        starts = windows.offsets[order] + len(special)
        budget, most_padding = CPU_LIMITS if device.type == "cpu" else GPU_LIMITS
        indices = []
        masks = []
        for rows, n_positions in _sub_batches(sizes.cpu().numpy() + len(special), budget, most_padding):
            index, mask = self._lay_out(starts[rows, None], sizes[rows, None], n_positions)
            indices.append(index.flatten())
            masks.append(mask)

        # One gather serves them all, since the backward pass of each would fill a tensor of the table's size.
        inputs = functional.embedding(torch.cat(indices), table).split([len(index) for index in indices])
        means = []
        for flat, mask in zip(inputs, masks, strict=True):
            output = self.model(inputs_embeds=flat.unflatten(0, mask.shape), attention_mask=mask.long())
            sums = (output.last_hidden_state * mask[..., None]).sum(1)
            means.append(sums / mask.sum(1, keepdim=True))
        return torch.cat(means)[order.argsort()]

    def _lay_out(self, starts: Tensor, sizes: Tensor, n_positions: int) -> tuple[Tensor, Tensor]:
        """Return the row of the table that each position reads, and whether it is more than padding.

        Both are [windows, positions]. The table holds the opening tokens, the closing ones, and the pieces.
        """
        n_opening = len(self.pieces.opening)
        n_closing = len(self.pieces.closing)
        positions = torch.arange(n_positions, device=starts.device)
        index = torch.where(positions < n_opening, positions, starts + positions - n_opening)
        index = torch.where(positions < n_opening + sizes, index, positions - sizes)
        mask = positions < n_opening + sizes + n_closing
        # Padding repeats the window's first row, so nothing of a neighbour enters it.
        return torch.where(mask, index, index[:, :1]), mask


def _sub_batches(lengths: np.ndarray, budget: int, most_padding: float) -> Iterator[tuple[slice, int]]:
    """Yield runs of the falling lengths, each with the length that it is padded to."""
    start = 0
    while start < len(lengths):
        longest = int(lengths[start])
        run = lengths[start : start + max(1, budget // longest)]
        filled = run.cumsum() / (longest * np.arange(1, len(run) + 1))
        stop = start + int((filled >= 1 - most_padding).sum())
        yield slice(start, stop), longest
        start = stop


def _n_positions(model: Any) -> int:
    """Return the most tokens that the model can read at once."""
    n_positions = getattr(model.config, "max_position_embeddings", None) or 0
    if n_positions <= 0:
        n_positions = USUAL_POSITIONS
    # RoBERTa and MPNet number their positions from just past the padding index.
    embeddings = getattr(model, "embeddings", None)
    table = getattr(embeddings, "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    if padding is not None:
        n_positions -= padding + 1
    return n_positions

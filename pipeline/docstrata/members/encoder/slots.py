"""A stack has room for three frozen encoders. A member's name is its setting's, and starts its files'."""

from collections.abc import Mapping
from pathlib import Path

from docstrata.members.encoder.reading import CARD, FILES, GRAPH, TOKENIZER, Card
from docstrata.system.inference import open_tokenizer

FIRST = "encoder"
SECOND = "encoder_2"
THIRD = "encoder_3"
FROZEN = (FIRST, SECOND, THIRD)
CONTRASTIVE = "contrastive"  # a tuned copy of one of those


def file_name(member: str, name: str) -> str:
    """Return the member's name for one of the first encoder's files."""
    return name.replace(FIRST, member, 1)


def encoder_files(files: Mapping[str, bytes], member: str) -> dict[str, bytes]:
    """Pick a member's files from a model's, under the names by which an `Encoder` knows them."""
    return {name: files[file_name(member, name)] for name in FILES}


def folder_files(folder: Path, member: str) -> dict[str, bytes]:
    """Read a member's files from a folder, under the names by which an `Encoder` knows them."""
    return {name: (folder / file_name(member, name)).read_bytes() for name in FILES}


def folder_cards(folder: Path) -> dict[str, Card]:
    """Return the cards of the frozen encoders in a folder, by their members' names and in their order."""
    paths = {member: folder / file_name(member, CARD) for member in FROZEN}
    return {
        member: Card.model_validate_json(path.read_bytes()) for member, path in paths.items() if path.exists()
    }


def stored_columns(member: str, width: int, first_width: int) -> slice:
    """Find a member's part of the stored vectors, which hold those of the frozen encoders end to end.

    It needs no width but the first's, since a stack may have dropped any other encoder.
    """
    if member == FIRST:
        return slice(width)
    if member == SECOND:
        return slice(first_width, first_width + width)
    return slice(-width, None)


def relative_cost(files: Mapping[str, bytes], first: Mapping[str, bytes]) -> float:
    """Estimate an encoder's time for a piece against the first's, by the weights that a piece passes."""
    return _layer_bytes(files) / _layer_bytes(first)


def _layer_bytes(files: Mapping[str, bytes]) -> int:
    card = Card.model_validate_json(files[CARD])
    embeddings = open_tokenizer(files[TOKENIZER]).get_vocab_size() * card.width // card.layers
    # A model may project its embeddings or its states, and then the estimate of the former is too high.
    return max(len(files[GRAPH]) - embeddings, len(files[GRAPH]) // 10)

"""A random BERT small enough to build in a test."""

import string
from collections.abc import Iterable
from pathlib import Path

import torch

WIDTH, POSITIONS = 16, 32


def tiny_transformer(folder: Path, words: Iterable[str]) -> Path:
    """Each of the words is one piece, in lower case. Any other ASCII word is spelt out."""
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *string.punctuation]
    pieces += [f"##{letter}" for letter in letters] + sorted(word.lower() for word in words)
    vocabulary = {piece: index for index, piece in enumerate(dict.fromkeys(pieces))}
    BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=WIDTH,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=2 * WIDTH,
        max_position_embeddings=POSITIONS,
        initializer_range=0.2,  # with the usual 0.02, attention would hardly affect the output
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        BertModel(config).save_pretrained(folder)
    return Path(folder)

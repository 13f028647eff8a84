"""What a text has in common with its copies, and what its hash decides."""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# `review` never lists this share of the texts, so they show what the model's errors were before any edit.
RESERVED_SHARE = 0.2

_SLOT = "0"  # stands for a number, an address or a link
_FEWEST_FIXED_WORDS = 2
# These are in the syntax of RE2, whose time is linear in the text.
_REPLACEMENTS = (
    (r"\S*@\S+|https?://\S+|[a-z]*\pN[a-z\pN]*", f" {_SLOT} "),
    (r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]", r" \0 "),  # scripts without spaces
    (r"[\pP\pZ\s]+", " "),
    (rf"(?: {_SLOT})+ ", f" {_SLOT} "),  # a date or a price is one slot
)


def text_key(text: str) -> bytes:
    """Return a digest that is equal for copies that differ only in case and white space."""
    plain = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    return hashlib.blake2b(plain.encode(errors="surrogatepass"), digest_size=12).digest()


def short_keys(texts: Iterable[str]) -> np.ndarray:
    """Return the first 64 bits of each text's `text_key`."""
    return np.frombuffer(b"".join(text_key(text)[:8] for text in texts), "<u8")


def templates(texts: Sequence[str]) -> list[str]:
    """Return the texts in lower case, without punctuation, and with their numbers and addresses masked.

    A text that would keep too few words to be told from others stays whole.
    """
    masked = pc.utf8_lower(pc.utf8_normalize(pa.array(texts, pa.large_string()), "NFC"))
    for pattern, replacement in _REPLACEMENTS:
        masked = pc.replace_substring_regex(masked, pattern, replacement)
    masked = pc.utf8_trim_whitespace(masked)
    n_words = pc.count_substring(masked, " ").to_numpy() + 1
    n_slots = pc.count_substring(masked, _SLOT).to_numpy()
    found = masked.to_pylist()
    for row in np.flatnonzero(n_words - n_slots < _FEWEST_FIXED_WORDS):
        found[row] = texts[row]
    return found


def is_reserved(keys: np.ndarray) -> np.ndarray:
    """Tell from texts' `short_keys` which of them `review` never lists."""
    return keys < RESERVED_SHARE * 2**64

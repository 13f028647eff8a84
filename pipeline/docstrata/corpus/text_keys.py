"""What a text has in common with its copies, and what its hash decides."""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# `review` never lists this share of the texts, so they show what the model's errors were before any edit.
# With a smaller share, an edit of the first 50 listed rows in 1,000 is too often missed.
RESERVED_SHARE = 0.3

_SLOT = "□"  # stands for a number, an identifier, an address or a link
_FEWEST_FIXED_WORDS = 2
# These are in the syntax of RE2, whose time is linear in the text.
_REPLACEMENTS = (
    (r"\S*@\S+|https?://\S+|[0-9a-f]{8}(?:-[0-9a-f]{4}){4}[0-9a-f]{8}|\b\d+\b|[^\PN\d]+", f" {_SLOT} "),
    (r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]", r" \0 "),  # scripts without spaces
    (r"[\pP\pZ\s]+", " "),
)
_IDENTIFIER = r"[a-z]*(?:\d[a-z]*){4,}"  # such as inc20417; a shorter code, such as mp3, is a word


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
    n_words = pc.count_substring(masked, " ").to_numpy() + 1 - pc.count_substring(masked, _SLOT).to_numpy()
    n_identifiers = pc.count_substring_regex(masked, _IDENTIFIER).to_numpy()
    # Where most words are codes, the codes are the content.
    has_few = 2 * n_identifiers <= n_words
    masked = pc.if_else(has_few, pc.replace_substring_regex(masked, _IDENTIFIER, _SLOT), masked)
    masked = pc.replace_substring_regex(masked, f"{_SLOT}(?: {_SLOT})+", _SLOT)  # a date is one slot
    found = masked.to_pylist()
    for row in np.flatnonzero(n_words - has_few * n_identifiers < _FEWEST_FIXED_WORDS).tolist():
        found[row] = texts[row]
    return found


def is_reserved(keys: np.ndarray) -> np.ndarray:
    """Tell from texts' `short_keys` which of them `review` never lists."""
    return keys < RESERVED_SHARE * 2**64

"""How bytes become text.

A user's file must fit its encoding throughout, since the user can name another. A published corpus is
UTF-8 and cannot be corrected, so its stray bytes become U+FFFD. So does a lone surrogate from either.
"""

import io
import logging
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from charset_normalizer import from_bytes

from docstrata.corpus.tables import limits
from docstrata.system.errors import UserError

log = logging.getLogger(__name__)

# The likeliest first. The library's own ranking puts UTF-8 with emoji or control characters below cp1252.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Read as cp1252, Western text stays under this measure of disorder, and other scripts pass it.
_MOST_CHAOS = 1.0
# Half an emoji, as JSON has where a text was cut short. Arrow cannot hold one.
_SURROGATE = re.compile("[\ud800-\udfff]")
# UTF-16 with no byte-order mark, read a byte at a time.
_WIDE_CHARACTERS = re.compile("(?:[^\0]\0){4}")
_NAME_THE_ENCODING = "save it as UTF-8, or name its encoding with --encoding"


def detect_encoding(content: bytes, name: str) -> str:
    """Return the encoding that all of the content fits, or raise an error that asks for --encoding."""
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or (match.encoding == "cp1252" and match.chaos >= _MOST_CHAOS):
        raise UserError(f"{name} is not UTF-8, UTF-16 or Windows-1252 text; {_NAME_THE_ENCODING}.")
    return match.encoding


def find_encoding(stream: IO[bytes], name: str) -> str:
    """Return the encoding of a stream, and rewind it. One too large to hold in memory must be UTF-8."""
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    if size > limits.DETECTED_BYTES:
        return "utf_8"
    content = stream.read()
    stream.seek(0)
    return detect_encoding(content, name)


def read_lines(stream: IO[bytes], name: str, encoding: str) -> Iterator[str]:
    """Yield lines that end in a newline, whatever ended them. A very long one comes in pieces that do not."""
    try:
        text = io.TextIOWrapper(stream, encoding)
    except LookupError:
        raise UserError(
            f"{encoding!r} is no encoding; give --encoding a name such as utf-8 or cp1252."
        ) from None
    try:
        while line := text.readline(limits.ROW_CHARACTERS + 1):
            if "\0" in line and _WIDE_CHARACTERS.search(line):
                raise UserError(f"{name} is not {encoding} text; {_NAME_THE_ENCODING}, such as utf-16-le.")
            # Files that were joined end to end have byte-order marks in the middle too.
            yield line.removeprefix("\ufeff")
    except UnicodeError:
        raise UserError(f"{name} is not {encoding} text throughout; {_NAME_THE_ENCODING}.") from None
    finally:
        text.close()


@contextmanager
def replacing_decoder(name: object, pieces: str) -> Iterator[Callable[[bytes], str]]:
    """Give a decoder for the lines or files of a published corpus, and warn once of all that it replaced."""
    n_replaced = 0

    def decode(content: bytes) -> str:
        nonlocal n_replaced
        text = content.decode(errors="replace")
        if "\ufffd" in text and text.encode() != content:
            n_replaced += 1
        return text.removeprefix("\ufeff")

    yield decode
    if n_replaced:
        log.warning("%s: %s with bytes that are not UTF-8, read as U+FFFD: %d", name, pieces, n_replaced)


def without_surrogates(text: str) -> str:
    """Replace each lone surrogate with U+FFFD."""
    if text.isascii():
        return text
    return _SURROGATE.sub("\ufffd", text)

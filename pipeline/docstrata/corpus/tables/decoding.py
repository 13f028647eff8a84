"""How bytes become text.

A user's file must fit its encoding throughout, since the user can name another. A published corpus is
UTF-8 and cannot be corrected, so its stray bytes become U+FFFD. So does a lone surrogate from either.
"""

import io
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from charset_normalizer import from_bytes

from docstrata.corpus.tables import limits
from docstrata.system.errors import UserError

log = logging.getLogger(__name__)

_BLOCK_BYTES = 2**20
# Half an emoji, as JSON has where a text was cut short. Arrow cannot hold one.
_SURROGATE = re.compile("[\ud800-\udfff]")
# UTF-16 with no byte-order mark, read a byte at a time.
_WIDE_CHARACTERS = re.compile("(?:[^\0]\0){4}")
_NAME_THE_ENCODING = "save it as UTF-8, or name its encoding with --encoding"


def find_encoding(stream: IO[bytes], name: str) -> str:
    # ASCII reads the same in every candidate, so the evidence is the first block with anything else.
    while (block := stream.read(_BLOCK_BYTES)) and block.isascii():
        pass
    sample = bytearray(block)
    # End on a whole character, in steps that suit UTF-16 too.
    while not sample[-1:].isascii() and len(sample) < 2 * _BLOCK_BYTES and (more := stream.read(2)):
        sample += more
    stream.seek(0)
    # Other text is almost never valid UTF-8, but the detector would rank it lower for a control character.
    with suppress(UnicodeDecodeError):
        sample.decode()
        return "utf_8"
    match = from_bytes(sample, cp_isolation=["utf_16", "cp1252"], preemptive_behaviour=False).best()
    if match is None:
        raise UserError(f"{name} is not UTF-8, UTF-16 or Windows-1252 text; {_NAME_THE_ENCODING}.")
    return match.encoding


def read_lines(stream: IO[bytes], name: str, encoding: str) -> Iterator[str]:
    """Lines that end in a newline, whatever ended them. A very long one comes in pieces that do not."""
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
def mending(name: object, pieces: str) -> Iterator[Callable[[bytes], str]]:
    """A decoder for the lines or files of a published corpus, with one warning for all that it mends."""
    n_mended = 0

    def decode(content: bytes) -> str:
        nonlocal n_mended
        text = content.decode(errors="replace")
        n_mended += "\ufffd" in text and text.encode() != content
        return text.removeprefix("\ufeff")

    yield decode
    if n_mended:
        log.warning("%s: %s with bytes that are not UTF-8, read as U+FFFD: %d", name, pieces, n_mended)


def without_surrogates(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)

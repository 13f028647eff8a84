"""E-mail, as one message or an mbox file. A document is a message's subject and its decoded body."""

import codecs
import email.policy
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.headerregistry import HeaderRegistry
from email.message import Message
from html.parser import HTMLParser
from itertools import chain
from typing import IO

from docstrata.corpus.tables import limits
from docstrata.corpus.tables.decoding import detect_encoding
from docstrata.corpus.tables.records import Records
from docstrata.system.errors import UserError

MAILBOX_SUFFIXES = {".mbox", ".mbx"}
# These headers are columns, which are used only when they are named.
HEADERS = {"subject": "Subject", "from": "From", "to": "To", "date": "Date", "labels": "X-Gmail-Labels"}

# Every header is read as plain text, since the parsers of addresses and dates fail on some real mail.
_POLICY = email.policy.default.clone(header_factory=HeaderRegistry(use_default_map=False))
_OPENING_BYTES = 2**16
_HEADER_BLOCK = re.compile(rb"(?:From .*\n)?(?:[A-Za-z][\w-]*:.*\n(?:[ \t]+\S.*\n)*)+")
_PERSONAL_HEADER = re.compile(rb"^(?:from|subject):", re.IGNORECASE | re.MULTILINE)
_MACHINE_HEADER = re.compile(
    rb"\AFrom |^(?:mime-version|content-type|message-id|received):", re.IGNORECASE | re.MULTILINE
)
# An mbox file starts each message with the sender and the time. A sentence may start with "From" too.
_ENVELOPE = re.compile(rb"From \S* .*\d:\d\d.*\s*|From -?\s*|From \S+@\S+\s*")
_ESCAPED_FROM = re.compile(rb"^>(?=>*From )")
# Mail programs give these names to the larger character sets that contain them.
_SUPERSETS = {"iso-8859-1": "cp1252", "gb2312": "gb18030", "ks_c_5601-1987": "cp949"}
_BLOCK_TAGS = {"p", "div", "table", "tr", "li", "blockquote", "pre", "hr", "h1", "h2", "h3", "h4", "h5", "h6"}
_HIDDEN_TAGS = {"script", "style", "title", "xml"}


def is_mail(stream: IO[bytes], suffix: str) -> bool:
    """Say whether a file is mail: by its suffix, or by headers that only a mail program writes."""
    if suffix == ".eml" or suffix in MAILBOX_SUFFIXES:
        return True
    opening = stream.read(_OPENING_BYTES).removeprefix(codecs.BOM_UTF8)
    stream.seek(0)
    block = _HEADER_BLOCK.match(opening)
    return bool(block and _PERSONAL_HEADER.search(block[0]) and _MACHINE_HEADER.search(block[0]))


def read_mail(stream: IO[bytes], name: str, encoding: str | None) -> Records:
    """Read a file of mail as a table with a row for each message."""
    rows = enumerate(read_messages(stream, name, encoding), 1)
    return Records(
        ["text", *HEADERS], rows, "message", has_header=False, layout="mail", bookkeeping=list(HEADERS)
    )


def read_messages(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[dict[str, str]]:
    """Yield each message's cells. `encoding` is for the parts that name no character set, or a wrong one."""
    for number, content in enumerate(_split_messages(_byte_lines(stream, name), name), 1):
        where = f"{name}, message {number}"
        try:
            message = email.message_from_bytes(content, policy=_POLICY)
            cells = {column: str(message.get(header, "")).strip() for column, header in HEADERS.items()}
            body = _body(message, where, encoding)
        except RecursionError:
            raise UserError(f"{where} is nested too deeply; remove it.") from None
        yield cells | {"text": "\n\n".join(filter(None, [cells["subject"], body]))}


def _byte_lines(stream: IO[bytes], name: str) -> Iterator[bytes]:
    """The parser needs ASCII headers, which a file that Notepad has saved as UTF-16 does not have."""
    first = stream.readline(limits.MESSAGE_BYTES)
    if not first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return chain([first.removeprefix(codecs.BOM_UTF8)], iter(lambda: stream.readline(2**20), b""))
    content = first + stream.read(limits.MESSAGE_BYTES)
    limits.require_within(len(content), limits.MESSAGE_BYTES, "bytes", name, "save it as UTF-8")
    return iter(content.decode(detect_encoding(content, name)).encode().splitlines(keepends=True))


def _split_messages(lines: Iterable[bytes], name: str) -> Iterator[bytes]:
    content = bytearray()
    is_mbox = False
    for line in lines:
        if not content and not line.strip():
            continue
        is_envelope = line.startswith(b"From ") and (not content or (is_mbox and _ENVELOPE.fullmatch(line)))
        if is_envelope:
            is_mbox = True
            if content:
                yield bytes(content)
            content.clear()
            continue
        content += _ESCAPED_FROM.sub(b"", line) if is_mbox else line
        limits.require_within(
            len(content), limits.MESSAGE_BYTES, "bytes", f"A message of {name}", "remove it"
        )
    if content:
        yield bytes(content)


def _body(part: Message, where: str, encoding: str | None) -> str:
    """Return the text that a mail program would show: one of any alternatives, and no attachment."""
    if part.get_content_disposition() == "attachment":
        return ""
    if not part.is_multipart():
        return _leaf_text(part, where, encoding)
    children = [child for child in part.get_payload() if isinstance(child, Message)]
    if part.get_content_subtype() == "alternative":
        children.sort(key=lambda child: child.get_content_type() != "text/plain")
        return next(filter(None, (_body(child, where, encoding) for child in children)), "")
    return "\n\n".join(filter(None, (_body(child, where, encoding) for child in children)))


def _leaf_text(part: Message, where: str, encoding: str | None) -> str:
    if transfer_encoding := part.get("Content-Transfer-Encoding"):  # a space after it would hide it
        part.replace_header("Content-Transfer-Encoding", transfer_encoding.strip())
    content = part.get_payload(decode=True)
    # A multipart message that has lost its boundaries is one piece of text.
    is_text = part.get_content_type() in ("text/plain", "text/html")
    if not isinstance(content, bytes) or not (is_text or part.get_content_maintype() == "multipart"):
        return ""
    text = _decode(content, part.get_content_charset(), where, encoding)
    if part.get_content_subtype() == "html":
        return _html_text(text)
    return re.sub(r"\r+\n?", "\n", text).strip()


def _decode(content: bytes, declared: str | None, where: str, encoding: str | None) -> str:
    if declared:
        with suppress(ValueError, LookupError):
            return content.decode(_SUPERSETS.get(declared, declared))
    encoding = encoding or detect_encoding(content, where)
    try:
        return content.decode(encoding)
    except (UnicodeError, LookupError):
        raise UserError(f"{where} is not {encoding} text; give --encoding another name.") from None


class _HtmlText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._hidden_by: str | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _HIDDEN_TAGS:
            self._hidden_by = tag
        elif tag == "br":
            self.pieces.append("\n")
        elif tag in _BLOCK_TAGS:
            self.pieces.append("\n\n")
        elif tag in ("td", "th"):
            self.pieces.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._hidden_by:
            self._hidden_by = None
        elif tag in _BLOCK_TAGS:
            self.pieces.append("\n\n")

    def handle_data(self, data: str) -> None:
        if self._hidden_by is None:
            self.pieces.append(re.sub(r"\s+", " ", data))


def _html_text(html: str) -> str:
    parser = _HtmlText()
    # Outlook writes sections such as <![if !vml]>, and the parser raises an error at unknown ones.
    parser.feed(html.replace("<![", "<!"))
    parser.close()
    lines = [" ".join(line.split()) for line in "".join(parser.pieces).split("\n")]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()

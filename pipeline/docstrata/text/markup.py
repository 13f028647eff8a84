"""Find the HTML and the backslash escapes in a text, and leave alone what only looks like them."""

import html
import re
from html.entities import html5

import numpy as np

# fmt: off
_BLOCK_TAGS = frozenset({
    "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div", "dl",
    "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "head",
    "header", "hr", "html", "legend", "li", "main", "nav", "ol", "option", "p", "pre", "section", "summary",
    "table", "tbody", "tfoot", "thead", "title", "tr", "ul",
})
_INLINE_TAGS = frozenset({
    "a", "abbr", "acronym", "area", "audio", "b", "base", "bdi", "bdo", "big", "button", "canvas", "cite",
    "code", "col", "colgroup", "del", "dfn", "em", "embed", "font", "i", "iframe", "img", "input", "ins",
    "kbd", "label", "link", "map", "mark", "meta", "nobr", "noscript", "o:p", "object", "param", "picture",
    "q", "rp", "rt", "ruby", "s", "samp", "script", "select", "small", "source", "span", "strike", "strong",
    "style", "sub", "sup", "td", "textarea", "th", "time", "tt", "u", "var", "video", "wbr",
})
# fmt: on
# Only these attributes may lack a value, so that "a<b and c>d" is no tag.
_FLAGS = (
    "allowfullscreen|alt|async|autoplay|checked|controls|defer|disabled|hidden|itemscope|loop|multiple"
    "|muted|noshade|nowrap|open|readonly|required|selected|data-[\\w-]++"
)
_ATTRIBUTE = rf"""[\w:-]++\s*+=\s*+(?:\\?"[^"<]*+"|\\?'[^'<]*+'|[^\s"'<>]++)|{_FLAGS}"""
# Each branch gives up where another of its kind opens, so unclosed ones cost linear time.
_HTML = re.compile(
    r"<(?:!--(?:(?!<!--|-->).)*+--|!doctype\s[^<>]*+|\?xml\s[^<>]*+"
    r"|(?P<code>script|style)\b[^<>]*+>(?:(?!</?(?P=code)).)*+</(?P=code)"
    rf"|/?(?P<name>[a-z][a-z\d:]{{0,9}}+)(?:\s++(?:{_ATTRIBUTE}))*+\s*+/?)>",
    re.IGNORECASE | re.DOTALL,
)
_OFTEN_UNCLOSED = {"br", "hr", "li", "p"}

# In a path, "\n" is followed by the rest of a name: "\new", but not "\nThen" or "\n\n".
_FOLDER = r"\\{1,2}+(?!(?:r\\)?n(?![a-z]))[\w.$~()-]++(?: [\w()-]++){0,3}+"
_ROOT = r"\b[A-Za-z]:|%\w{1,30}%|(?<![^\s\"'(])(?=\\\\[a-z])"
_NO_ESCAPE = r"(?:\\n[a-z]\w*+)?(?=\\(?![nrtux])[A-Za-z.])"
_PATH_OR_ESCAPE = re.compile(rf"(?:{_ROOT}|{_NO_ESCAPE})(?:{_FOLDER})++|(?P<escape>(?:\\r)?\\n)")
# Text that was escaped twice has "&amp;quot;".
_ENTITY = re.compile(r"&(?:amp;)?(#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,31};)")


def blank_tags(text: str) -> str:
    """Replace a block's tag with a blank line, <br> with a newline, and other HTML with as many spaces."""
    closed = set(re.findall(r"</(\w{1,10})>", text))

    def blank(match: re.Match[str]) -> str:
        written = match["name"] or ""
        name = written.lower()
        stands_alone = match[0] == f"<{written}>" and written not in closed and name not in _OFTEN_UNCLOSED
        if stands_alone and written != name:
            return match[0]  # List<Object>, or a share's ticker
        if name == "br":
            return "\n".ljust(len(match[0]))
        if name in _BLOCK_TAGS:
            return "\n\n".ljust(len(match[0]))
        if not name or name in _INLINE_TAGS:
            return " " * len(match[0])
        return match[0]

    return _HTML.sub(blank, text)


def blank_escapes(text: str) -> str:
    """Replace each backslash and "n" outside a Windows path with a newline, and keep the text's length."""
    if "\\n" not in text:
        return text

    def blank(match: re.Match[str]) -> str:
        if match["escape"]:
            return "\n".ljust(len(match[0]))
        return match[0]

    return _PATH_OR_ESCAPE.sub(blank, text)


def decode_entities(text: str) -> tuple[str, np.ndarray]:
    """Replace each entity with its character. Also return each character's old offset, and the end's."""
    kept = np.ones(len(text) + 1, dtype=bool)

    def decode(match: re.Match[str]) -> str:
        name = match[1]
        character = html5.get(name, "")
        if name.startswith("#"):
            character = html.unescape(f"&{name}") or " "
        end = match.end()
        if len(character) != 1:
            if not match[0].startswith("&amp;"):
                return match[0]
            character = "&"  # as in "R&amp;D;"
            end = match.start(1)
        kept[match.start() + 1 : end] = False
        return character + text[end : match.end()]

    return _ENTITY.sub(decode, text), np.flatnonzero(kept)

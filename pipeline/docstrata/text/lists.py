"""Find the items of bulleted and numbered lists, which are sentences even without a stop."""

import re

_ITEM = re.compile(
    r"\n[^\S\n]*+(?P<marker>(?P<bullet>[•‣⁃◦▪▫■□●○►▶➢➤✓✔✅・])"
    r"|(?:(?P<dash>[-*+–—·])|\(?(?P<count>[0-9]{1,3}|[A-Za-z])(?P<closer>[.)]))(?=[^\S\n])"
    r"|(?P<wide_count>[0-9]{1,3})[、）])[^\S\n]*+(?=\S)"
)
# Wrapped prose may have a dash or a number at the start of a line, but seldom its like so soon after.
_MOST_LINES_APART = 6
# The rest of an item, with the lines that it wraps onto, up to a line that starts afresh.
_REST_OF_ITEM = re.compile(r".*+(?:\n[^\S\n]*+[a-z].*+|\n[^\S\n]{2,}+\S.*+)*+\n ?(?=[^\W\d])")
_WRAPPED_LENGTH = 60


def list_openings(text: str) -> list[tuple[int, int]]:
    """The span of each item's marker, and an empty span where prose resumes after an item."""
    if "\n" not in text:
        return []
    text = "\n" + text
    items = _items(text)
    spans = [item.span("marker") for item in items]
    for item, limit in zip(items, [*(each.start() for each in items[1:]), len(text)], strict=False):
        rest = _REST_OF_ITEM.match(text, item.end(), limit)
        # After a full line, a capital may be a name in the middle of a sentence.
        if rest and len(rest[0].rsplit("\n", 2)[-2]) < _WRAPPED_LENGTH:
            spans.append((rest.end(), rest.end()))
    return [(start - 1, end - 1) for start, end in spans]


def _items(text: str) -> list[re.Match[str]]:
    items: dict[int, re.Match[str]] = {}
    latest: dict[tuple[str, int], tuple[int, re.Match[str]]] = {}  # by a marker's form and its count
    line = position = 0
    for item in _ITEM.finditer(text):
        line, position = line + text.count("\n", position, item.start()), item.start()
        written = item["count"] or item["wide_count"] or "0"
        form = item["dash"] or item["closer"] or item["marker"][-1]
        count = int(written) if written.isdecimal() else -1000 + ord(written)
        if item["bullet"]:
            items[position] = item
        # Markdown lets every item be "1.", and all dashes count as 0.
        for before in (count - 1, count) if count in (0, 1) else (count - 1,):
            if (near := latest.get((form, before))) and line - near[0] <= _MOST_LINES_APART:
                items |= {near[1].start(): near[1], position: item}
        latest[form, count] = line, item
    return [items[start] for start in sorted(items)]

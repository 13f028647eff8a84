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
    """Return the span of each item's marker, and an empty span where prose resumes after an item."""
    if "\n" not in text:
        return []
    text = "\n" + text  # so that the first line can be an item
    items = _items(text)
    spans = [item.span("marker") for item in items]
    limits = [item.start() for item in items[1:]] + [len(text)]
    for item, limit in zip(items, limits, strict=False):
        rest = _REST_OF_ITEM.match(text, item.end(), limit)
        # After a full line, a capital may be a name in the middle of a sentence.
        if rest and len(rest[0].rsplit("\n", 2)[-2]) < _WRAPPED_LENGTH:
            spans.append((rest.end(), rest.end()))
    return [(start - 1, end - 1) for start, end in spans]


def _items(text: str) -> list[re.Match[str]]:
    """Keep each line that has a bullet, and each whose marker follows on from one nearby."""
    items: dict[int, re.Match[str]] = {}  # by their offsets
    latest: dict[tuple[str, int], tuple[int, re.Match[str]]] = {}  # by a marker's form and its count
    line = 0
    offset = 0
    for item in _ITEM.finditer(text):
        line += text.count("\n", offset, item.start())
        offset = item.start()
        form = item["dash"] or item["closer"] or item["marker"][-1]
        count = _count(item)
        if item["bullet"]:
            items[offset] = item

        previous_counts = [count - 1]
        if count in (0, 1):  # Markdown lets every item be "1.", and all dashes count as 0
            previous_counts.append(count)
        for previous_count in previous_counts:
            if (form, previous_count) not in latest:
                continue
            previous_line, previous = latest[form, previous_count]
            if line - previous_line <= _MOST_LINES_APART:
                items[previous.start()] = previous
                items[offset] = item
        latest[form, count] = (line, item)
    return [items[start] for start in sorted(items)]


def _count(item: re.Match[str]) -> int:
    """Number the item by its marker. Letters count below 0, so that none follows on from a digit."""
    written = item["count"] or item["wide_count"] or "0"
    if written.isdecimal():
        return int(written)
    return ord(written) - 1000

"""Measure, in a browser, whether a page's text can be read."""

SMALLEST_PIXELS = 11
PHONE, TABLET, DESK = 360, 768, 1280
WIDTHS = PHONE, 710, 900, DESK  # the middle two are just past where the layout changes
# Wider than the DejaVu Sans or Verdana that some systems choose.
WIDE_FONT = "body { font-family: monospace, monospace; letter-spacing: 0.02em; }"

_FAULTS = """smallest => {
  const faults = [], boxes = [], range = document.createRange();
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, owner = node.parentElement, text = node.data.trim();
    if (!text || !owner.checkVisibility() || owner.closest("textarea")) continue;
    const matrix = owner.getScreenCTM?.(), scale = matrix ? Math.hypot(matrix.a, matrix.b) : 1;
    const size = parseFloat(getComputedStyle(owner).fontSize) * scale;
    if (size < smallest - 0.01) faults.push(`small: ${text}`);
    const frames = [{left: 0, right: innerWidth, top: -Infinity, bottom: Infinity}];
    for (let each = owner; each; each = each.parentElement)
      if (getComputedStyle(each).overflowX != "visible") frames.push(each.getBoundingClientRect());
    for (const word of node.data.matchAll(/\\S+/g)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const parts = [...range.getClientRects()].filter(box => box.width);
      if (parts.length > 1 && /^[+−]?[\\d.,]+%?$/.test(word[0])) faults.push(`split: ${word[0]}`);
      for (const {left, right, top, bottom} of parts) {
        const cuts = frame => Math.max(frame.left - left, right - frame.right, frame.top - top - size / 4,
                                       bottom - frame.bottom - size / 4) > 0.5;
        if (frames.some(cuts)) faults.push(`cut: ${word[0]}`);
        // A line's box is taller than its letters.
        boxes.push({left: left + 1, right: right - 1, top: top + size / 5, bottom: bottom - size / 5, word});
      }
    }
  }
  boxes.sort((a, b) => a.top - b.top).forEach((box, index) => {
    for (let next; (next = boxes[++index]) && next.top < box.bottom; )
      if (Math.max(next.left, box.left) < Math.min(next.right, box.right))
        faults.push(`overlap: ${box.word[0]} and ${next.word[0]}`);
  });
  return faults;
}"""


def faults(page):
    """Text that is too small, cut off or overlapping, and numbers that are split across lines."""
    return page.evaluate(_FAULTS, SMALLEST_PIXELS)


def faults_at_any_width(page):
    """With everything unfolded, in the system's font and in a wide one."""
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    found = []
    for font in ("system", "wide"):
        if font == "wide":
            page.add_style_tag(content=WIDE_FONT)
        for width in WIDTHS:
            page.set_viewport_size({"width": width, "height": 800})
            found += [(font, width, fault) for fault in faults(page)]
    return found


def height(page):
    return page.evaluate("document.documentElement.scrollHeight")


def facts(element):
    """The terms of its description lists, and what follows each."""
    terms, values = (element.locator(tag).all_inner_texts() for tag in ("dt", "dd"))
    return dict(zip(terms, (" ".join(value.split()) for value in values), strict=True))

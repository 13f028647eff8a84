"""Rows that hold a piece of a text, because its separator or its line break had no quotes around it."""

from docstrata.corpus.tables.header import count_filled


class SplitTexts:
    """Judges a row by the full rows at the start of its table."""

    def __init__(self, sample: list[list[str]], named_width: int) -> None:
        self._width = named_width
        full = [cells for cells in sample if len(cells) >= named_width]
        tidy = [cells for cells in full if not count_filled(cells[named_width:])]
        # Otherwise the cells past the last heading are a column of their own.
        self._spills_are_rare = 2 * len(tidy) >= len(full)
        self._last_values = {cells[named_width - 1].strip() for cells in tidy}

        first_column = [cells[0].strip() for cells in full if cells[0].strip()]
        self._first_values = set(first_column)
        self._starts_with_ids = bool(first_column) and all(map(_is_id, self._first_values))
        lengths = [sum(map(len, column)) for column in zip(*full, strict=False)]
        self._text_position = lengths.index(max(lengths)) if lengths else 0
        self._starts_with_classes = len(self._first_values) <= len(first_column) / 2

    def has_spilled(self, cells: list[str]) -> bool:
        """Say whether the cell past the last heading was pushed there, and is no remark beside the table."""
        beyond = [cell for cell in cells[self._width :] if cell.strip()]
        if not beyond or not self._spills_are_rare:
            return False
        return beyond[0].startswith(" ") or beyond[-1].strip() in self._last_values

    def is_fragment(self, cells: list[str]) -> bool:
        """Say whether a row with too few cells starts with words where an id or a class belongs."""
        first = cells[0].strip()
        if not first or self._text_position == 0:
            return False
        if self._starts_with_ids:
            return not _is_id(first)
        has_text = len(cells) > self._text_position
        return self._starts_with_classes and first not in self._first_values and not has_text


def _is_id(cell: str) -> bool:
    return len(cell.split()) <= 2 and any(map(str.isdigit, cell))

"""What a user can say about a file."""

from dataclasses import dataclass
from typing import Literal

LabelUse = Literal["required", "optional", "ignored"]


@dataclass(frozen=True)
class TableOptions:
    text: tuple[str, ...] = ()  # several columns are joined by a blank line
    label: str | None = None
    id: str | None = None
    split: str | None = None
    group: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    lines: bool = False
    keep: tuple[str, ...] = ()
    # The columns that a model was trained on: used when the file has them and the user named none.
    prefer_text: tuple[str, ...] = ()
    prefer_label: str | None = None
    tag_columns: tuple[str, ...] = ()  # 0/1 columns, each named after its tag
    prefer_tags: tuple[str, ...] = ()  # a model's labels, which the file may have as such columns

    @property
    def named_columns(self) -> list[str]:
        """Every name that the header can be expected to hold."""
        names = (self.label, self.id, self.split, self.group, self.prefer_label)
        return [*self.text, *self.keep, *self.prefer_text, *self.tag_columns, *filter(None, names)]

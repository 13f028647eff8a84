"""What a user can say about a file."""

from dataclasses import dataclass, replace
from typing import Literal, Self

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

    def with_labels(self, columns: str | list[str] | None) -> Self:
        """As --label names them: one column of labels, or several of tags."""
        names = [columns] if isinstance(columns, str) else columns or []
        return (
            replace(self, tag_columns=tuple(names))
            if len(names) > 1
            else replace(self, label=(*names, None)[0])
        )

    @property
    def named_columns(self) -> list[str]:
        """Every name that the header can be expected to hold."""
        names = (self.label, self.id, self.split, self.group, self.prefer_label)
        return [*self.text, *self.keep, *self.prefer_text, *self.tag_columns, *filter(None, names)]

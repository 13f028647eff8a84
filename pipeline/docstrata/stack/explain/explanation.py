"""An explanation shows itself as a page, as text and in a notebook."""

from docstrata.stack.explain.reasons import Reasons, Unit, Word

__all__ = ["Explanation", "Unit", "Word"]


class Explanation(Reasons):
    """`explain` returns one for each document: the prediction, and what each word and unit gave to it."""

    def to_html(self) -> str:
        """Return a page that needs no network."""
        from docstrata.stack.explain.pages import explanation_page

        return explanation_page([self])

    def __repr__(self) -> str:
        from docstrata.stack.explain.terminal import explanation_text

        return explanation_text(self).plain

    def _repr_html_(self) -> str:
        from docstrata.stack.explain.pages import notebook_frame

        return notebook_frame(self)

"""What `explain` returns."""

from docstrata.explain.reasons import Reasons, Unit, Word

__all__ = ["Explanation", "Unit", "Word"]


class Explanation(Reasons):
    def to_html(self) -> str:
        """A page that needs no network."""
        from docstrata.explain.pages import explanation_page

        return explanation_page([self])

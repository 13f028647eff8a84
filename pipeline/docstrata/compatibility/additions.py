"""What today's classes need in order to stand in for released ones."""

from collections.abc import Callable
from types import ModuleType
from typing import Any


def _fill_new_fields(model: Any) -> None:
    """A released pickle lacks the fields that came later."""

    def restore(self: Any, state: dict[str, Any]) -> None:
        values = vars(type(self).model_construct(**state["__dict__"]))
        super(model, self).__setstate__(state | {"__dict__": values})

    model.__setstate__ = restore


def _fill_with_none(network: Any, name: str) -> None:
    """A torch module's pickle. A default on its class would hide the submodule of that name."""

    def restore(self: Any, state: dict[str, Any]) -> None:
        super(network, self).__setstate__(state if name in state["_modules"] else state | {name: None})

    network.__setstate__ = restore


def _add_parts(stack: Any) -> None:
    """A released model held its members' parts itself."""

    def part(name: str, place: Any = None) -> property:
        def owner(self: Any) -> Any:
            return next((member for member in self.members.values() if hasattr(member, name)), None)

        def get(self: Any) -> Any:
            return getattr(owner(self), name, None) if place is None else owner(self).networks[place]

        def put(self: Any, new: Any) -> None:
            setattr(owner(self), name, new) if place is None else owner(self).networks.__setitem__(place, new)

        return property(get, put)

    for name in ("networks", "ngrams", "subwords", "paragraphs", "linear"):
        setattr(stack, name, part(name))
    stack.network, stack.other_networks = part("networks", 0), part("networks", slice(1, None))


ADDITIONS: dict[str, Callable[[ModuleType], None]] = {
    "config.sections": lambda module: _fill_new_fields(module.Section),
    "discourse.network": lambda module: _fill_with_none(module.Network, "projection"),
    "discourse.parser": lambda module: setattr(module.Parser, "encoder", None),
    "stack.description": lambda module: _fill_new_fields(module.Description),
    "stack.stack": lambda module: _add_parts(module.Stack),
}

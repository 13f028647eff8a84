"""The members that a stack can hold."""

from docstrata.config.sections import ModelSettings
from docstrata.members.base import Member
from docstrata.members.linear import LinearMember
from docstrata.members.network import NetworkMember
from docstrata.members.ngrams import NgramMember

MEMBERS: dict[str, type[Member]] = {
    "network": NetworkMember,
    "linear": LinearMember,
    "ngrams": NgramMember,
}


def member_names(model: ModelSettings) -> list[str]:
    names = ["linear" if model.recipe else "network", *["ngrams"] * model.fusion, *model.extra_members]
    return list(dict.fromkeys(names))

"""The members that a stack can hold."""

from docstrata.config.sections import ModelSettings
from docstrata.members.base import Member
from docstrata.members.encoder.member import EncoderMember
from docstrata.members.ngrams.member import NgramMember

MEMBERS: dict[str, type[Member]] = {"ngrams": NgramMember, "encoder": EncoderMember}


def member_type(name: str) -> type[Member]:
    """Two need torch or scipy, so they are imported only for a model that has them."""
    if name == "network":
        from docstrata.members.network.member import NetworkMember

        return NetworkMember
    if name == "linear":
        from docstrata.members.baselines.member import LinearMember

        return LinearMember
    return MEMBERS[name]


def member_names(model: ModelSettings) -> list[str]:
    wanted = {
        "linear" if model.recipe else "network": model.network,
        "ngrams": model.fusion,
        "encoder": model.encoder != "none",
    }
    return list(dict.fromkeys([*filter(wanted.get, wanted), *model.extra_members]))

"""The code of a project's own composer, which its model keeps."""

from docstrata.config.sections import SHIPPED_COMPOSERS
from docstrata.members.custom_code import class_source
from docstrata.members.network.layers.network import Network

# What layers/composers.py defines as it ships. A release may rewrite these, so they are not compared.
SHIPPED_DEFINITIONS = {
    "ATTENTION_REACH",
    "COMPOSERS",
    "Composed",
    "DepthComposer",
    "GuidedComposer",
    "MeanComposer",
    "RootComposer",
    "SelfAttentionComposer",
    "SequenceComposer",
    "TreeComposer",
    "_at_roots",
    "_attend_nearby",
    "_sequence",
    "_tree",
}


def composer_source(network: Network) -> bytes | None:
    """Return the code of a project's composer, or None for a composer that ships.

    That code is the class, its entry in COMPOSERS, and whatever they name at the top level of their file.
    """
    name = network.settings.composer
    if name in SHIPPED_COMPOSERS:
        return None
    return class_source(type(network.composer), f"COMPOSERS[{name!r}]", SHIPPED_DEFINITIONS)

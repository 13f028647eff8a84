"""These values exist only so that stored models and stored params.yaml files keep their meaning."""

from typing import Final

# A stored model without tokenize.rules was trained on the first rules, so they are that key's default.
# Every new model is given the latest instead.
FIRST_TOKENIZER_RULES = 1
FOR_NEW_MODELS = {"tokenize.rules": 2}

# A stored model that names no conversion was trained on Li et al.'s dependencies.
FIRST_CONVERSION: Final = "li"

# Stored params.yaml files hold these defaults in place of null, so they do not ask for a network.
UNTOUCHED_PARAMS = {"parse.trees": "parsed"}

"""The library's advice names options of `docstrata train`. DVC has none, so a stage adds the setting."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from docstrata.system.errors import UserError

SETTINGS = {
    "--categories": "data.categories",
    "--encoding": "data.encoding",
    "--feature": "data.features",
    "--group": "data.group",
    "--id": "data.id",
    "--ignore": "data.ignore",
    "--label": "data.label",
    "--language": "tokenize.language",
    "--model": "model.name",
    "--sheet": "data.sheet",
    "--split": "data.split",
    "--target": "data.target",
    "--text": "data.text",
    "--time": "train.time",
}


@contextmanager
def naming_settings() -> Iterator[None]:
    """Within the block, follow the first mention of each option with its key in params.yaml."""
    unexplained = dict(SETTINGS)

    def explained(message: str) -> str:
        options = [word for word in dict.fromkeys(re.findall(r"--\w+", message)) if word in unexplained]
        if not options:
            return message
        meanings = ", and ".join(f"{option} is {unexplained.pop(option)}" for option in options)
        return f"{message} (in params.yaml, {meanings})"

    def explain_record(record: logging.LogRecord) -> bool:
        record.msg = explained(record.getMessage())
        record.args = None
        return True

    for handler in logging.getLogger("docstrata").handlers:
        handler.addFilter(explain_record)
    try:
        yield
    except UserError as error:
        unexplained.update(SETTINGS)
        raise UserError(explained(str(error))) from None

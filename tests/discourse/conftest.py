import os
from pathlib import Path

import pytest

from docstrata.discourse.parser import Parser
from docstrata.discourse.weights import SHIPPED_WEIGHTS
from studies.parser import gum


@pytest.fixture(scope="session")
def parser():
    return Parser.load(SHIPPED_WEIGHTS)


@pytest.fixture(scope="session")
def gum_files():
    folder = os.environ.get("DOCSTRATA_DATA")
    if not folder or not (Path(folder) / gum.ARCHIVE.filename).is_file():
        pytest.skip(f"needs {gum.ARCHIVE.filename} in DOCSTRATA_DATA")
    return gum.read_files()

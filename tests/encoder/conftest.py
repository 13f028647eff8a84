import pytest

from docstrata.encoder.reading import Encoder
from docstrata.encoder.sources import export_folder, prepare
from tests.corpora import reviews
from tests.tiny_transformer import tiny_transformer


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    words = {word.strip(".,") for text in reviews(60)[0] for word in text.split()}
    return tiny_transformer(tmp_path_factory.mktemp("encoders") / "tiny", words)


@pytest.fixture(scope="session")
def encoder(tiny):
    return Encoder.from_folder(export_folder(prepare(str(tiny), tiny)))

"""Documents as every member is given them, in training and prediction alike."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.sections import ModelSettings
from docstrata.config.workspace import Workspace
from docstrata.members.inputs.encoding import EncodedDocuments, Runs, encode
from docstrata.members.inputs.extras import PARAGRAPHS, TRANSFORMED
from docstrata.system.storage import read_selected
from docstrata.text.paragraphs import ParagraphVectors
from docstrata.text.vocabulary import Vocabulary


class Documents:
    def __init__(
        self,
        tokens: pa.Table,
        encoded: EncodedDocuments | Callable[[pa.Table], EncodedDocuments],
        encodings: np.ndarray | None = None,
    ) -> None:
        """`encoded` may be a function of the tokens, so that they are parsed only if a member asks."""
        self.tokens, self._encoded = tokens, encoded  # of schemas.TOKENS
        self.encodings = encodings  # [documents, width]: the frozen encoder's, if a stage stored them
        self._computed: dict[object, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def encoded(self) -> EncodedDocuments:
        """Their words, units and trees."""
        if not isinstance(self._encoded, EncodedDocuments):
            self._encoded = self._encoded(self.tokens)
        return self._encoded

    def once(self, reader: object, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """A row for each document, which `reader` need not compute again for these or any part of them."""
        if reader not in self._computed:
            self._computed[reader] = compute()
        return self._computed[reader]

    def take(self, rows: np.ndarray) -> "Documents":
        encoded = self._encoded.take(rows) if isinstance(self._encoded, EncodedDocuments) else self._encoded
        taken = Documents(
            self.tokens.take(rows), encoded, None if self.encodings is None else self.encodings[rows]
        )
        taken._computed = {reader: values[rows] for reader, values in self._computed.items()}
        return taken

    def paragraph_vectors(self, model: ParagraphVectors) -> np.ndarray:
        """[documents, width]. They are inferred once, unless a stage has stored them."""
        if PARAGRAPHS not in self.encoded.extras:
            self.encoded.extras[PARAGRAPHS] = Runs(model.infer(self.tokens), np.ones(len(self), np.int64))
        return self.encoded.extras[PARAGRAPHS].rows


def read_documents(
    work: Workspace, rows: np.ndarray, vocabulary: Vocabulary, model: ModelSettings, stored: bool = True
) -> Iterator[Documents]:
    """Shards of those for which `rows` is true. With `stored`, they hold the vectors that stages made."""
    used = {PARAGRAPHS: model.paragraph_vector, TRANSFORMED: model.transformer and not model.tune_transformer}
    vectors = {name: read_selected(work.table(name), rows) for name in used if used[name] and stored}
    trees = read_selected(work.table("trees"), rows)  # yields nothing where the model needs no trees
    frozen = stored and model.encoder != "none" and model.tune_encoder is not True
    encodings = read_encodings(work, rows) if frozen else iter(())
    for tokens in read_selected(work.table("tokens"), rows):
        encoded = encode(tokens, next(trees, None), vocabulary, model)
        for name, shards in vectors.items():
            lengths = encoded.document_lengths if name == TRANSFORMED else np.ones(len(encoded), np.int64)
            if len(values := pc.list_flatten(next(shards)["vectors"]).to_numpy()):
                encoded.extras[name] = Runs(values.reshape(lengths.sum(), -1), lengths)
        if len(tokens):
            yield Documents(tokens, encoded, next(encodings, None))


def read_encodings(work: Workspace, rows: np.ndarray) -> Iterator[np.ndarray | None]:
    """[documents, width] for each shard that holds any of the rows. Unlabelled documents have none."""
    for shard in filter(len, read_selected(work.table("encodings"), rows)):
        whole = pc.min(pc.list_value_length(shard["vectors"])).as_py()
        yield pc.list_flatten(shard["vectors"]).to_numpy().reshape(len(shard), -1) if whole else None

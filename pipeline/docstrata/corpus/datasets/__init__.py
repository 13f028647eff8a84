"""Read the named data sets from their publishers' layouts into rows of DOCUMENTS.

docs/datasets.md gives their sources and rules.
"""

from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa

from docstrata.corpus.datasets import tang, zhang
from docstrata.corpus.datasets.copies import Copy
from docstrata.corpus.datasets.media_frames import read_media_frames
from docstrata.corpus.datasets.small import read_debates, read_imdb, read_imdb_sample, read_movies
from docstrata.corpus.datasets.yelp_open import read_yelp_open

__all__ = ["READERS", "STREAMS", "read_imdb"]

# These find their own files, and give the whole data set as one table.
READERS: dict[str, Callable[[], pa.Table]] = {
    "imdb-sample": read_imdb_sample,
    "imdb": read_imdb,
    "movies": read_movies,
    "debates": read_debates,
}

# These take what `find_copy` found, and give about a thousand rows at a time.
STREAMS: dict[str, Callable[[Copy], Iterator[pa.Table]]] = {
    **{name: partial(zhang.read_zhang, name) for name in zhang.RELEASES},
    **{name: partial(tang.read_tang, name) for name in tang.RELEASES},
    "yelp-2018": read_yelp_open,
    "mfc": read_media_frames,
}

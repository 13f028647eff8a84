"""Train and score the RST parser on GUM."""

import stages  # noqa: F401  (puts the pipeline/ beside it on sys.path, for every module here)

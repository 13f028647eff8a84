"""Further DVC pipelines, which plain `dvc repro` leaves alone."""

import stages  # noqa: F401  (puts the pipeline/ beside it on sys.path, for every module here)

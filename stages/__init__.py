"""One module per DVC stage, run from the project's root as `python -m stages.NAME`."""

import sys
from pathlib import Path

# A queued or --temp experiment runs in a copy of the project. It must import that copy's library,
# which is the code that DVC records, not an installed one.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "pipeline"))

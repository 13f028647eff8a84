"""DVC's stages, which run from the project's root as `python -m stages NAME`."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

# A queued or --temp experiment runs in a copy of the project. It must import that copy's library,
# which is the code that DVC records, not an installed one.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "pipeline"))

if "DVC_STAGE" in os.environ and not all(map(find_spec, ("pydantic", "torch"))):
    sys.exit(f"error: DVC ran {sys.executable}, which lacks docstrata's packages; activate their environment")

# Before any other package, since this turns their telemetry off.
import docstrata  # noqa: F401

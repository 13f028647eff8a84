"""A virtual environment for a peer whose packages are not among docstrata's pins."""

import logging
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from docstrata.system.errors import UserError
from docstrata.system.storage import content_hash
from studies.declaration import OUTPUT

log = logging.getLogger("docstrata.studies")


def python_with(requirements: Path) -> Path:
    """Return the environment's interpreter. It is made on first use, and again when the file changes."""
    folder = OUTPUT / "environments" / requirements.stem
    python = folder / "bin" / "python"
    stamp = folder / "installed.sha256"
    wanted = content_hash(requirements)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (python.exists() and stamp.exists() and stamp.read_text() == wanted):
            log.info("installing %s in %s", requirements, folder)
            create = [sys.executable, "-m", "venv", "--clear", str(folder)]
            # pip, so that the user's index and choice of torch's build apply.
            install = [str(python), "-m", "pip", "install", "--no-compile", "-r", str(requirements)]
            if subprocess.run(create).returncode or subprocess.run(install).returncode:
                raise UserError(f"{requirements} was not installed; see the error above")
            stamp.write_text(wanted)
    return python

"""docstrata ui: MLflow's UI on this project's runs."""

import logging
import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from docstrata.system.errors import UserError

log = logging.getLogger(__name__)


def ui(
    port: Annotated[int, Option("--port", min=1, max=65535, help="The port on 127.0.0.1.")] = 5000,
) -> None:
    """Show this project's runs in MLflow's UI, on 127.0.0.1."""
    from docstrata.engine.tracking import tracking_uri

    here = Path.cwd()
    home = next((folder for folder in (here, *here.parents) if (folder / "mlflow.db").exists()), None)
    if home is None and not os.environ.get("MLFLOW_TRACKING_URI"):
        raise UserError(f"there are no runs in {here}; go to the project's folder, or run `dvc repro` first")
    uri = tracking_uri(home or here)
    if uri.startswith(("http:", "https:")):
        print(f"The runs are on the server at {uri}; open that address.")
        return
    # One worker and no job runner take a sixth of the memory.
    os.environ.update(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", MLFLOW_DISABLE_TELEMETRY="true")
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
    log.info("Open http://127.0.0.1:%d. Ctrl-C stops it.", port)
    command = [sys.executable, "-m", "mlflow", "ui", "--backend-store-uri", uri, "--workers", "1"]
    raise SystemExit(subprocess.call([*command, "--host", "127.0.0.1", "--port", str(port)], cwd=home))

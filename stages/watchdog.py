"""A stage must not outlive DVC: nothing would record its work, and it could overwrite the next run's."""

import os
from contextlib import suppress

from docstrata.system.runtime import stop_with


def stop_with_dvc() -> None:
    """End this process when the DVC process that started it ends. Do nothing outside DVC."""
    pid = dvc_process()
    if pid is not None:
        stop_with(pid, "error: DVC has stopped, so this stage stops too\n")


def dvc_process() -> int | None:
    """Return the id of the DVC process that started this one, if any did."""
    if "DVC_STAGE" not in os.environ:
        return None
    import psutil

    # A shell or torchrun may stand between the two. Only DVC's descendants have the variable.
    with suppress(psutil.Error):
        for ancestor in psutil.Process().parents():
            if "DVC_STAGE" not in ancestor.environ():
                return ancestor.pid
    return None

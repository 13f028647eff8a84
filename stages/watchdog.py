"""A stage must not outlive DVC: nothing would record its work, and it could overwrite the next run's."""

import os
from contextlib import suppress

from docstrata.system.runtime import stop_with


def stop_with_dvc() -> None:
    """End this process when the DVC process that started it ends. Do nothing outside DVC."""
    if "DVC_STAGE" not in os.environ:
        return
    import psutil

    # A shell or torchrun may stand between the two. Only DVC's descendants have the variable.
    with suppress(psutil.Error):
        for ancestor in psutil.Process().parents():
            if "DVC_STAGE" not in ancestor.environ():
                stop_with(ancestor.pid, "error: DVC has stopped, so this stage stops too\n")
                return

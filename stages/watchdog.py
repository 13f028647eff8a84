"""A stage must not outlive DVC: nothing would record its work, and it could overwrite the next run's."""

import os
import sys
import threading
import time
from contextlib import suppress

SECONDS_BETWEEN_LOOKS = 0.2


def stop_with_dvc() -> None:
    if "DVC_STAGE" not in os.environ:
        return
    import psutil  # DVC brings it

    def watch(dvc: psutil.Process) -> None:
        with suppress(psutil.NoSuchProcess):
            while dvc.is_running() and dvc.status() != psutil.STATUS_ZOMBIE:
                time.sleep(SECONDS_BETWEEN_LOOKS)
        with suppress(OSError):
            print("error: DVC has stopped, so this stage stops too", file=sys.stderr, flush=True)
        os._exit(1)

    # A shell or torchrun may stand between the two. Only DVC's descendants have the variable.
    with suppress(psutil.Error, StopIteration):
        dvc = next(each for each in psutil.Process().parents() if "DVC_STAGE" not in each.environ())
        threading.Thread(target=watch, args=[dvc], daemon=True).start()

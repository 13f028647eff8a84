"""The machine in words, to stand beside a time."""

import platform
import re
from pathlib import Path

from docstrata.system.runtime import choose_device, worker_count


def describe_hardware() -> str:
    import torch

    if (device := choose_device()).type == "cuda":
        return torch.cuda.get_device_name(device)
    listing = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*:(.+)", listing.read_text()) if listing.exists() else None
    name = " ".join(found[1].split()) if found else platform.processor() or platform.machine()
    return f"{name}, cores: {worker_count()}, torch threads: {torch.get_num_threads()}"

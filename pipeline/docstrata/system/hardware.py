"""The machine in words, to stand beside a time."""

import platform
import re
from pathlib import Path

from docstrata.system.runtime import choose_device, worker_count


def describe_hardware() -> str:
    """Name the GPU in use, or else the CPU with its numbers of cores and threads."""
    import torch

    device = choose_device()
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{_processor_name()}, cores: {worker_count()}, torch threads: {torch.get_num_threads()}"


def _processor_name() -> str:
    listing = Path("/proc/cpuinfo")
    if listing.exists():
        found = re.search(r"model name\s*:(.+)", listing.read_text())
        if found:
            return " ".join(found[1].split())
    return platform.processor() or platform.machine()

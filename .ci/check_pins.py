"""Fail unless constraints.txt installs from wheels on each supported platform and Python.

An installation here proves little, since each build of torch asks for other packages. uv reads only the
wheels' metadata, so nothing large is downloaded.
"""

import os
import re
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

ROOT = Path(__file__).parents[1]
# torch has no wheels for an older glibc or macOS, or for Intel Macs.
PLATFORMS = (
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
)
OLDEST_MACOS = "14.0"
# DVC needs this release, which has no wheel. It is pure Python, so it builds without a compiler.
FROM_SOURCE = "antlr4-python3-runtime"
# These are left to torch, so that the pins also suit its builds for other versions of CUDA.
UNPINNED = ("cuda-", "nvidia-")


def supported_pythons() -> list[str]:
    classifiers = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["classifiers"]
    return re.findall(r"Python :: (3\.\d+)", "\n".join(classifiers))


def package_names(requirements: str) -> set[str]:
    return {re.sub(r"[_.]", "-", name).lower() for name in re.findall(r"(?m)^([\w.-]+)==", requirements)}


def fault(platform: str, python: str) -> str | None:
    command = [
        *(sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--extra", "dev"),
        *("--constraint", "constraints.txt", "--only-binary", ":all:", "--no-binary", FROM_SOURCE),
        *("--python-platform", platform, "--python-version", python, "--python", sys.executable),
        *("--no-config", "--system-certs"),
    ]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    if result.returncode:
        return result.stderr.strip() or f"uv ended with status {result.returncode}"
    loose = package_names(result.stdout) - package_names((ROOT / "constraints.txt").read_text("utf-8"))
    missing = sorted(name for name in loose if not name.startswith(UNPINNED))
    return f"constraints.txt has no pin for {', '.join(missing)}" if missing else None


def main() -> None:
    targets, failures = list(product(PLATFORMS, supported_pythons())), 0
    if not targets:
        sys.exit("error: the classifiers in pyproject.toml name no version of Python")
    with ThreadPoolExecutor(4) as pool:  # uv mostly waits for the index
        faults = pool.map(lambda target: fault(*target), targets)
        for (platform, python), found in zip(targets, faults, strict=True):
            print(f"{platform}, Python {python}: {found or 'ok'}", flush=True)
            failures += found is not None
    if failures:
        sys.exit(f"error: the pins fail for {failures} of {len(targets)} targets; mend constraints.txt")


if __name__ == "__main__":
    main()

"""The command `docstrata bench` measures the networks' throughput beside plain PyTorch."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from docstrata.cli import options

if TYPE_CHECKING:
    from docstrata.benchmark.measure import Result


def bench(
    as_json: options.Json = False,
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            metavar="NAME",
            help="A network that reads words, or all; repeat for several. By default, one of each family.",
        ),
    ] = None,
    data: Annotated[
        Path | None,
        Option(
            "--data",
            metavar="DIR",
            help="A folder with tokens.parquet and trees.parquet. By default, IMDb reviews.",
        ),
    ] = None,
    batches: Annotated[
        int | None, Option("--batches", metavar="N", min=1, help="Batches a pass: 3 on a CPU, 20 on a GPU.")
    ] = None,
    device: options.Device = None,
) -> None:
    """Time training and prediction on real batches, beside the best of plain PyTorch."""
    from docstrata.benchmark.measure import MEASURABLE, run_benchmark
    from docstrata.benchmark.timing import FAMILIES
    from docstrata.system.runtime import choose_device
    from docstrata.targets.evaluation.summary import format_table

    names = models or FAMILIES
    if models == ["all"]:
        names = MEASURABLE
    results = run_benchmark(names, data, batches, choose_device(device))
    if as_json:
        print(json.dumps([asdict(result) for result in results], indent=2))
        return
    rows = [_cells(result) for result in results]
    print(format_table(list(rows[0]), [list(row.values()) for row in rows]))


def _cells(result: "Result") -> dict[str, str]:
    return {
        "model": result.model,
        "mode": result.mode,
        "path": result.path,
        "tokens/s": f"{result.tokens_per_s:,.0f}",
        "ms": f"{result.ms:.1f}",
        "baseline ms": f"{result.baseline_ms:.1f}",
        "baseline": result.baseline,
        "ratio": f"{result.baseline_ms / result.ms:.1f}x",
        "floor ms": f"{result.matmul_floor_ms:.1f}",
        "MB": f"{result.peak_mb:,.0f}",
        "baseline MB": f"{result.baseline_peak_mb:,.0f}",
    }

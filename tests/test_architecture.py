"""Imports point one way, and dvc.yaml lists the code that each stage runs."""

import ast
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from docstrata.engine.graph import stages

ROOT = Path(__file__).parents[1]
LIBRARY = ROOT / "pipeline" / "docstrata"
# These shape no output. Settings reach a stage through its plan file.
PLUMBING = {
    "cluster",
    "config",
    "console",
    "errors",
    "parallel",
    "runtime",
    "schemas",
    "storage",
    "workspace",
}
# A part may import only from parts on earlier lines.
LAYERS = [
    {"ragged", "text", "stage_graph", "hardware"},
    {"corpus", "discourse", "baselines", "evaluation"},
    {"models", "fusion"},
    {"training", "model_folder"},
    {"inference"},
    {"explain"},
    {"steps", "classifier", "tracking", "step_cache"},
    {"runner", "batch_prediction"},
    {"workflow", "repetition", "benchmark", "serving"},
    {"estimator", "cli"},
]


def part(file):
    return file.relative_to(LIBRARY).parts[0].removesuffix(".py")


@cache
def imports(file):
    names = []
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("docstrata."):
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    paths = [LIBRARY.parent / name.replace(".", "/") for name in names]
    files = [
        file for path in paths for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()
    ]
    return {file for file in files if part(file) not in PLUMBING and ast.parse(file.read_bytes()).body[1:]}


def test_imports_point_one_way():
    level = {name: index for index, layer in enumerate(LAYERS) for name in layer}
    files = [file for file in LIBRARY.rglob("*.py") if part(file) not in PLUMBING | {"__init__"}]
    pairs = {(part(file), part(other)) for file in files for other in imports(file)}
    assert len(pairs) > 20
    assert [file for file in LIBRARY.rglob("*.py") if part(file) in PLUMBING and imports(file)] == []
    assert [(upper, lower) for upper, lower in pairs if upper != lower and level[upper] <= level[lower]] == []


@pytest.mark.parametrize("stage", stages())
def test_a_stage_depends_on_all_the_code_that_it_imports(stage):
    deps = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"][stage]["deps"]
    listed = [Path(dep.replace("${lib}", str(LIBRARY))) for dep in deps]
    reached = {LIBRARY / "steps" / f"{stage}.py"}
    while more := {other for file in reached for other in imports(file)} - reached:
        reached |= more
    if any("RECIPES" in file.read_text(encoding="utf-8") for file in reached):  # no plan holds them
        reached.add(LIBRARY / "config" / "baselines.py")
    assert [file for file in reached if not any(file.is_relative_to(dep) for dep in listed)] == []


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        (
            "docstrata.steps.train, docstrata.steps.evaluate, docstrata.benchmark.measure",
            "spacy polars fasttext mlflow dvc",
        ),
        ("docstrata.cli", "torch numpy pyarrow pydantic"),
    ],
)
def test_heavy_libraries_stay_out(modules, absent):
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert set(loaded) & set(absent.split()) == set()

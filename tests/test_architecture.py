"""Imports point one way, and dvc.yaml lists the code that each stage runs."""

import ast
import re
import subprocess
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from docstrata.config.presets import MODELS
from docstrata.steps.workflow.graph import stages
from tests.programs import python_command

ROOT = Path(__file__).parents[1]
LIBRARY = ROOT / "pipeline" / "docstrata"
# A folder may import only from those after it.
LAYERS = """
    cli benchmark api steps stack members targets corpus discourse text ragged config system
""".split()  # noqa: SIM905
# These shape no output. Settings reach a stage through its plan file.
PLUMBING = {"config", "system"}
FILES = [file for file in LIBRARY.rglob("*.py") if file.parent != LIBRARY]


def folder(file):
    return file.relative_to(LIBRARY).parts[0]


@cache
def syntax(file):
    return ast.parse(file.read_bytes())


@cache
def imported_names(file):
    return [
        name
        for node in ast.walk(syntax(file))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("docstrata.")
        for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    ]


@cache
def imports(file):
    paths = [LIBRARY.parent / name.replace(".", "/") for name in imported_names(file)]
    files = {file for path in paths for file in (path.with_suffix(".py"), path / "__init__.py")}
    return {file for file in files if file.is_file() and syntax(file).body[1:]}


def test_imports_point_one_way():
    assert [file.name for file in LIBRARY.glob("*.py")] == ["__init__.py"]
    pairs = {(folder(file), folder(other)) for file in FILES for other in imports(file)}
    assert len(pairs) > 20
    assert [(upper, lower) for upper, lower in pairs if LAYERS.index(upper) > LAYERS.index(lower)] == []


def test_no_files_import_each_other_in_a_circle():
    # `from package import module` names the package too, and that is no circle.
    graph = {file: imports(file) - {file.with_name("__init__.py")} for file in FILES}
    order = list(TopologicalSorter(graph).static_order())
    assert len(order) == len(FILES)


def test_every_folder_says_what_it_is_for():
    packages = {file.with_name("__init__.py") for file in FILES}
    assert [package for package in packages if not ast.get_docstring(syntax(package))] == []


def test_no_code_tests_a_models_name():
    names = "|".join(name for name in MODELS if name not in ("ngrams", "fasttext", "nbsvm", "majority"))
    test = re.compile(rf'(name|model) (==|!=|in) \(?"({names})"|\.name (not )?in RECIPES')
    assert [file for file in FILES if test.search(file.read_text(encoding="utf-8"))] == []


@pytest.mark.parametrize("stage", stages())
def test_a_stage_depends_on_all_the_code_that_it_imports(stage):
    deps = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"][stage]["deps"]
    listed = [Path(dep.replace("${lib}", str(LIBRARY))) for dep in deps]
    reached = {LIBRARY / "steps" / f"{stage}.py"}
    while (
        more := {other for file in reached for other in imports(file) if folder(other) not in PLUMBING}
        - reached
    ):
        reached |= more
    if any("RECIPES" in file.read_text(encoding="utf-8") for file in reached):  # no plan holds them
        reached.add(LIBRARY / "config" / "baselines.py")
    assert [file for file in reached if not any(file.is_relative_to(dep) for dep in listed)] == []


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("stack/explain/plots.py", {"evaluate"}),
        ("members/network/layers/composers.py", {"train", "evaluate"}),
        ("members/ngrams/svm.py", {"ngrams", "baseline", "train", "evaluate"}),
        ("members/encoder/head.py", {"train", "evaluate"}),
    ],
)
def test_an_edit_reruns_only_the_stages_that_run_that_code(code, expected):
    assert (LIBRARY / code).is_file()
    declared = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]
    edited = Path("${lib}", code)
    depending = {
        name for name, stage in declared.items() if any(map(edited.is_relative_to, stage.get("deps", [])))
    }
    assert depending == expected


def test_the_stack_imports_no_particular_member():
    particular = re.compile(r"docstrata\.members\.(\w+\.member\b|encoder|network|baselines)")
    in_stack = [file for file in FILES if folder(file) == "stack"]
    assert [file for file in in_stack if any(map(particular.match, imported_names(file)))] == []


def loaded_by(code):
    command = python_command(f"import sys; {code}; print(*sys.modules)")
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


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
    assert loaded_by(f"import {modules}") & set(absent.split()) == set()


def test_prediction_imports_nothing_of_training():
    stored = str(ROOT / "tests/format_2/strata")
    loaded = loaded_by(
        f"import docstrata, docstrata.api.bulk; model = docstrata.load({stored!r}); "
        "model.predict(['Good.']); model.explain('Good.').to_html()"
    )
    assert "docstrata.members.network.member" in loaded
    assert [
        name for name in loaded if re.match(r"docstrata\.(steps|.*training|.*fitting|.*fit_in)", name)
    ] == []

"""A model refuses a project's composer that would compute something else, and no other."""

import ast
import importlib.util
import inspect
import linecache
import sys
from types import SimpleNamespace

import pytest
import torch

from docstrata.config.sections import ModelSettings
from docstrata.members.network.custom_composer import SHIPPED_DEFINITIONS
from docstrata.members.network.layers import composers
from docstrata.members.network.layers.network import Network
from docstrata.members.network.member import COMPOSER, NetworkMember
from docstrata.system.errors import UserError

SETTINGS = ModelSettings(hidden=2, composer="max")
CLASS = """class MaxComposer(Scaled):
    def forward(self, units, batch, backend):
        return Composed(largest(units * self.scale, batch))
"""
PROJECT = f"""
from torch import nn
from docstrata.members.network.layers.composers import COMPOSERS, Composed
from docstrata.ragged.pooling import segment_max

FLOOR = 0.5
UNUSED = 1

def largest(units, batch):
    return segment_max(units, batch.documents).clamp(min=FLOOR)

class Scaled(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale

{CLASS}
COMPOSERS["max"] = lambda model, width: MaxComposer(2)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Return a function that imports the given code as a project's module."""
    monkeypatch.setitem(composers.COMPOSERS, "max", None)

    def run(code):
        path = tmp_path / f"project{len(list(tmp_path.glob('*.py')))}.py"
        path.write_text(code)
        linecache.clearcache()
        spec = importlib.util.spec_from_file_location(path.stem, path)
        monkeypatch.setitem(sys.modules, path.stem, importlib.util.module_from_spec(spec))
        spec.loader.exec_module(sys.modules[path.stem])

    return run


def saved():
    return NetworkMember([Network(SETTINGS, torch.zeros(3, 4), 2)], None, None, None).files()


def load(files):
    target = SimpleNamespace(labels=["a", "b"])
    setup = SimpleNamespace(
        settings=SETTINGS, target=target, vocabulary=None, device="cpu", paragraphs=lambda read: None
    )
    return NetworkMember.load(files, setup)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("units * self.scale", "units / self.scale"),
        ("segment_max(units", "segment_max(-units"),
        ("FLOOR = 0.5", "FLOOR = 0.6"),
        ("self.scale = scale", "self.scale = -scale"),
        ("MaxComposer(2)", "MaxComposer(3)"),
        ("self.scale = scale", "self.scale = nn.Linear(1, 1)"),
    ],
)
def test_a_change_to_the_class_its_helpers_or_its_entry_is_refused(install, old, new):
    install(PROJECT)
    files = saved()
    install(PROJECT.replace(old, new))
    with pytest.raises(UserError, match=r"'max' has changed.*composer\.txt.*train the model again"):
        load(files)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("(Scaled):\n", '(Scaled):\n    """Keep the largest."""\n\n    # A remark.\n'),
        ("backend):\n", 'backend):  # a remark\n        "A docstring."\n'),
        ("(units * self.scale, batch)", "(\n(units*self.scale),\nbatch,\n)"),
        ('"max"', "'max'"),
        ("UNUSED = 1", "UNUSED = 2"),
    ],
)
def test_comments_docstrings_layout_and_other_code_may_change(install, old, new):
    install(PROJECT)
    files = saved()
    assert old in PROJECT
    install(PROJECT.replace(old, new))
    assert load(files).files() == files


def test_a_folder_that_holds_only_the_class_is_checked_by_it(install):
    install(PROJECT)
    files = saved() | {COMPOSER: CLASS.encode()}
    assert load(files).files() == files
    install(PROJECT.replace("units * self.scale", "units"))
    with pytest.raises(UserError, match="has changed"):
        load(files)


def test_a_shipped_class_under_a_projects_name_may_be_rewritten(monkeypatch):
    monkeypatch.setitem(composers.COMPOSERS, "max", lambda model, width: composers.MeanComposer())
    files = saved() | {COMPOSER: b"class MeanComposer(nn.Module):\n    written = 'otherwise'\n"}
    assert load(files).files() == files


def test_the_list_of_shipped_definitions_is_whole():
    statements = ast.parse(inspect.getsource(composers)).body
    names = {node.name for node in statements if isinstance(node, ast.ClassDef | ast.FunctionDef)}
    assert names | {"ATTENTION_REACH", "COMPOSERS"} == SHIPPED_DEFINITIONS

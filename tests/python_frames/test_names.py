"""The qualified names that are worked out for Python 3.10, against those that this Python's compiler gives."""

import argparse
import asyncio.base_events
import dataclasses
import inspect
from pathlib import Path

import pytest

from hpcscope.analysis.database.python_names import UNQUALIFIED, PythonNames
from hpcscope.runtime.model import PYTHON, Label

AWKWARD = '''
class Outer:
    text = """
def decoy():
"""
    values = (
1)
# a comment's quote
    @staticmethod
    async def method(
        first,
    ):
        total = 1 + \\
2
        def nested(): return "("
        return lambda: 0
if True:
    def conditional(): pass
'''


def definitions(code):
    for inner in filter(inspect.iscode, code.co_consts):
        if not inner.co_name.startswith("<"):
            yield inner
            yield from definitions(inner)


@pytest.mark.parametrize("module", [None, argparse, asyncio.base_events, dataclasses])
def test_qualified_names(tmp_path, module):
    path = tmp_path / "source.py"
    path.write_text(Path(module.__file__).read_text() if module else AWKWARD)
    codes = list(definitions(compile(path.read_text(), path, "exec")))
    names = PythonNames()
    labels = (Label(UNQUALIFIED + code.co_name, PYTHON, str(path), code.co_firstlineno) for code in codes)
    assert [names.completed(label).name for label in labels] == [code.co_qualname for code in codes] != []


def test_without_the_source(tmp_path):
    assert PythonNames().completed(Label(".method", PYTHON, str(tmp_path / "gone.py"), 9)).name == "method"

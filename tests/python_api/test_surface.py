"""What is promised: names, signatures and columns. Add to these lists; never change or remove an entry."""

import inspect
import re
import subprocess
import sys

import pytest

import hpcscope
from support.tools import ROOT

MANUAL = (ROOT / "docs/api.md").read_text()
SIGNATURES = {
    "Run": {
        "command": None,
        "warnings": None,
        "select": "(self, *, rank=None, thread=None, region=None, start=None, end=None, metric=None)",
        "flat": "(self, by='function')",
        "tree": "(self, by='function')",
        "to_hatchet": "(self, *, by_rank=True)",
        **dict.fromkeys(["metrics", "profiles", "values", "trace", "calls", "regions", "messages"], "(self)"),
        "gpu_operations": "(self)",
    },
    "Table": {"columns": None, "batches": "(self)", "to_arrow": "(self)", "to_pandas": "(self)"},
}
COSTS = "time,time (inc),CPUTIME,CPUTIME (inc)"
SPAN = "profile,rank,thread,start,duration,node,name"
COLUMNS = {
    "metrics": "name,unit,total,description",
    "profiles": "profile,rank,thread,host,pid,name,start,end,time,CPUTIME",
    "flat": f"name,file,line,module,{COSTS}",
    "tree": f"node,parent,depth,kind,name,file,line,module,{COSTS}",
    "values": "profile,rank,thread,node,name,file,line,metric,value",
    "trace": "profile,rank,thread,timestamp,node,name,file,line",
    "calls": SPAN,
    "regions": f"{SPAN},kind",
    "messages": f"{SPAN},kind,partner,tag,communicator,bytes",
    "gpu_operations": f"{SPAN},kind,device,stream,bytes",
}


def python(code, **options):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def bare_signature(function):
    if isinstance(function, property):
        return None
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([one.replace(annotation=one.empty) for one in parameters]))


def test_the_public_names():
    assert hpcscope.__all__ == ["HpcscopeError", "Run", "Table", "__version__", "open", "region"]
    assert set(hpcscope.__all__) <= set(dir(hpcscope))
    assert str(hpcscope.__all__).replace("'", '"') in (ROOT / "src/hpcscope/__init__.pyi").read_text()
    assert bare_signature(hpcscope.open) == "(source=None, *, jobs=None)"
    assert not hasattr(hpcscope, "opne")


def test_the_public_members_are_pinned_and_documented(stored_gpu):
    run = hpcscope.open(stored_gpu)
    for one in (run, run.flat()):
        members = {name: getattr(type(one), name) for name in dir(one) if not name.startswith("_")}
        assert {name: bare_signature(member) for name, member in members.items()} == SIGNATURES[type(one).__name__]
        for name, member in members.items():
            assert member.__doc__
            assert re.search(rf"`(run\.)?{name}[`(]", MANUAL), name


@pytest.mark.parametrize("name", COLUMNS)
def test_columns_are_pinned_and_documented_and_keep_their_types_without_rows(stored_gpu, recursive, name):
    table = getattr(hpcscope.open(stored_gpu).select(metric="CPUTIME"), name)()
    assert ",".join(table.columns) == COLUMNS[name]
    assert list(table.to_pandas().columns) == table.columns
    assert (
        table.to_arrow().schema == getattr(hpcscope.open(recursive).select(metric="CPUTIME"), name)().to_arrow().schema
    )
    (row,) = re.findall(rf"^\| `{name}\(.*", MANUAL, re.MULTILINE)
    assert all(f"`{column}`" in row for column in table.columns if not column.startswith(("time", "CPUTIME")))
    assert repr(table).startswith(f"<hpcscope.Table {name}: {table.columns[0]}, ")


@pytest.mark.full
def test_a_star_import_cannot_harm_a_file(tmp_path):
    (tmp_path / "results").write_text("precious")
    code = """
from hpcscope import *
for arguments in [("results", "w"), ("results",)]:
    try:
        open(*arguments)
    except (TypeError, HpcscopeError) as error:
        print(error)
"""
    with_mode, without = python(code, cwd=tmp_path).splitlines()
    assert with_mode.startswith("hpcscope.open() takes")
    assert "measurement directory" in without
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


@pytest.mark.full
def test_type_checkers_see_the_types(tmp_path):
    (tmp_path / "use.py").write_text("import hpcscope\nreveal_type(hpcscope.open('m').flat('lines'))\nhpcscope.opne\n")
    command = [sys.executable, "-m", "mypy", "--config-file", ROOT / "pyproject.toml", tmp_path / "use.py"]
    found = subprocess.run(command, capture_output=True, text=True, check=False, cwd=ROOT).stdout
    assert "api.table.Table" in found
    assert "[arg-type]" in found
    assert 'no attribute "opne"' in found


@pytest.mark.parametrize(
    "example", re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL), ids=lambda text: text[-40:-1]
)
def test_the_manuals_examples(example, cpu_run, stored_mpi, tmp_path, monkeypatch, capsys):
    (tmp_path / "m").symlink_to(cpu_run)
    (tmp_path / "job").symlink_to(stored_mpi)
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    printed = capsys.readouterr().out
    assert re.search("[1-9]", printed)
    assert "Empty DataFrame" not in printed
    assert all(promised in printed for promised in re.findall(r"\)  # (.*)", example))

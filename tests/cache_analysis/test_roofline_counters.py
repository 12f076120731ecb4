"""Rooflines from counters and from other machines. No test machine has counters, so their values are made up."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from hpcscope.analysis.database import store
from hpcscope.analysis.diagnosis.roofline.quantities import Quantity, recipes
from hpcscope.runtime.model import Metric, Values
from support.commands import error_line, pyprof_json, run
from support.tools import build

INTEL = {"FP_ARITH:SCALAR_DOUBLE": 1, "skx::FP_ARITH_INST_RETIRED:256B_PACKED_DOUBLE:u": 0.25}
ROOFS = {"threads": 1, "vector": 16e9, "scalar": 4e9, "bandwidths": {"L1": 48e9, "L2": 24e9, "memory": 10e9}}
PEAKS = {"format": "hpcscope-peaks", "version": 1, "host": "node7", "machine": "x86_64", "processor": "Example"}
PEAKS |= {"instructions": "AVX with FMA", "vector_bits": 256, "fuses": True, "roofs": [ROOFS]}


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timed")
    run("pyrun", "-o", folder / "m", build(folder / "kernels", "roofline/kernels.c"), 1000, 20_000, "chain")
    return folder / "m"


@pytest.fixture
def database_with(timed, tmp_path, monkeypatch):
    """Builds the database of a run on node7, with so many of each event for each nanosecond."""
    read_process = store.read_process

    def make(rates):
        def with_counters(path):
            process = read_process(path)
            is_time = process.values.metric == [metric.name for metric in process.metrics].index("CPUTIME")
            time = Values._make(column[is_time] for column in process.values)
            added = [
                time._replace(metric=np.full_like(time.metric, len(process.metrics) + place), total=time.total * rate)
                for place, rate in enumerate(rates.values())
            ]
            metrics = [*process.metrics, *(Metric(name, "count", name, sampled=True) for name in rates)]
            return replace(process, host="node7", metrics=metrics, values=Values.joined([process.values, *added]))

        monkeypatch.setattr(store, "read_process", with_counters)
        with store.open_source(timed, output=tmp_path / "database", jobs=1, tell=print):
            return tmp_path / "database"

    return make


def keep_as_node7s(cache):
    (cache / "peaks-1").mkdir()
    (cache / "peaks-1/node7.json").write_text(json.dumps(PEAKS))


@pytest.mark.full
def test_counters_give_a_roofline_under_the_roofs_of_the_runs_own_host(database_with, cache):
    database = database_with(INTEL | {"cache-misses": 0.125})
    result = run("pyprof", "roofline", database, "--json")
    report = json.loads(result.stdout)
    loop = report["loops"][0]
    assert loop["operations_per_second"] == pytest.approx(2e9)
    assert loop["operations_per_fetched_byte"] == pytest.approx(2 / 8)
    assert (report["peaks"], report["simulated"], loop["bound"], loop["bytes"]) == (None, False, None, None)
    assert "there are no roofs, since the run was on node7" in result.stderr

    keep_as_node7s(cache)
    loop = pyprof_json("roofline", database)["loops"][0]
    assert (loop["bound"], loop["roof"], loop["share_of_roof"]) == ("memory", pytest.approx(2.5e9), pytest.approx(0.8))
    assert "It is bound by memory bandwidth: it fetches 8.00 GB/s, 80% of that roof." in loop["verdict"]


@pytest.mark.full
def test_the_roofs_travel_with_the_database(database_with, cache):
    database = database_with({"PAPI_SP_OPS": 24, "PAPI_L3_TCM": 0.001})
    keep_as_node7s(cache)
    before = pyprof_json("roofline", database)
    assert (before["loops"][0]["bound"], before["loops"][0]["share_of_roof"]) == ("arithmetic", pytest.approx(0.75))
    shutil.rmtree(cache / "peaks-1")
    assert pyprof_json("roofline", database) == before


@pytest.mark.full
def test_this_machines_roofs_are_given_only_on_request_and_never_silently(database_with):
    database = database_with({"PAPI_DP_OPS": 1})
    assert "not on this machine" in error_line("pyprof", "roofline", database, "--remeasure")
    for options in (("--peaks", "here"), ()):
        messages = run("pyprof", "roofline", database, *options).stderr
        assert "but the run was on node7" in messages
        assert "add `-e cache-misses`" in messages


@pytest.mark.parametrize(
    ("names", "operations", "fetched"),
    [
        (["PAPI_DP_OPS", "PAPI_SP_OPS", "PAPI_FP_OPS", "PAPI_L3_TCM"], [1, 1], [64]),
        (["PAPI_FP_OPS", "LLC-load-misses", "LLC-store-misses"], [1], [64, 64]),
        (["amd64_fam19h_zen3::RETIRED_SSE_AVX_FLOPS:ANY", "cache-misses", "LLC-load-misses"], [1], [64]),
        (["fp_arith_inst_retired.512b_packed_single", "FP_ARITH:4_FLOPS:u=1"], [16, 4], []),
        (["RETIRED_SSE_AVX_FLOPS:DIV_FLOPS", "FP_ARITH:VECTOR", "cycles"], [], []),
    ],
)
def test_each_vendors_events_have_their_weights(names, operations, fetched):
    found = recipes(names)
    weights = [list(found.get(quantity, {}).values()) for quantity in (Quantity.OPERATIONS, Quantity.FETCHED)]
    assert weights == [operations, fetched]

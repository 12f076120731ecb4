import pytest

from support.commands import run
from support.machines import Machine, emulated_machine


@pytest.fixture(scope="session", params=["native", pytest.param("emulated", marks=pytest.mark.full)])
def machine(request, tmp_path_factory):
    return Machine() if request.param == "native" else emulated_machine(tmp_path_factory)


@pytest.fixture(scope="session")
def lives(tmp_path_factory):
    return Machine().build(
        tmp_path_factory.mktemp("lives") / "lives", "shim/lives.c", flags=["-rdynamic", "-ldl", "-lrt"]
    )


@pytest.fixture(scope="session")
def forbid(tmp_path_factory):
    return Machine().build(tmp_path_factory.mktemp("forbid") / "forbid", "shim/forbid.c")


@pytest.fixture(scope="session")
def ready_events():
    return {line.split()[0] for line in run("pyrun", "-L").stdout.splitlines() if line.split()[1] == "ready"}


@pytest.fixture
def with_perf_events(ready_events):
    if "page-faults" not in ready_events:
        pytest.skip("perf events are forbidden here")

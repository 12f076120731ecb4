import pytest

from support.machines import Machine, emulated_machine


@pytest.fixture(scope="session", params=["native", "emulated"])
def machine(request, tmp_path_factory):
    return Machine() if request.param == "native" else emulated_machine(tmp_path_factory.mktemp("emulated"))


@pytest.fixture(scope="session")
def lives(tmp_path_factory):
    return Machine().build(
        tmp_path_factory.mktemp("lives") / "lives", "shim/lives.c", flags=["-rdynamic", "-ldl", "-lrt"]
    )

import pytest

from support.tools import ROOT, build


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    flags = ["-O2", "-g", "-D_GNU_SOURCE", "-pthread", f"-I{ROOT}/shim", f"-I{ROOT}/src/hpcscope/include"]
    flags.append("-fno-optimize-sibling-calls")
    return build(tmp_path_factory.mktemp("driver") / "driver", "gpu/core_driver.c", flags=flags)

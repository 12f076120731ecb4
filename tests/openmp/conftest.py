import pytest

from openmp.programs import RUNTIMES, build_openmp


@pytest.fixture(autouse=True)
def cache():
    """These tests share one, since they are not about it and measure the same libraries."""


@pytest.fixture(scope="package", autouse=True)
def _own_settings():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_CANCELLATION", "true")
        for name in ("OMP_THREAD_LIMIT", "OMP_DYNAMIC", "OMP_WAIT_POLICY", "OMP_TOOL", "OMP_TOOL_LIBRARIES"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="package", params=RUNTIMES)
def runtime(request):
    return request.param


@pytest.fixture(scope="package")
def regions(runtime, tmp_path_factory):
    return build_openmp(tmp_path_factory.mktemp("regions") / "regions", "openmp/regions.c", runtime=runtime)

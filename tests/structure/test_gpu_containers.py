"""Where GPU binaries are found: fatbins, offload bundles, host binaries and measurements."""

import os
import shutil
import struct
import zlib

import pytest

from hpcscope.structure import store
from hpcscope.structure.gpu.containers import binaries_in
from support.commands import error_line, run
from support.tools import need

from .binaries import SOURCES, code_of, symbols
from .gpu_binaries import ask, built, bundle, code_object, cubin, fatbin, instructions, nvcc, nvdisasm

KERNELS = {"cube", "relax", "grid::sweep<4>"}


def listing(path):
    """The target, the packing and the kernels of each binary."""
    rows = [line.split(None, 4) for line in run("pystruct", path, "--list-gpu").stdout.splitlines()[1:]]
    assert [int(row[0]) for row in rows] == list(range(len(rows)))
    return [(target, packing, set(kernels.split(", "))) for _, target, _, packing, kernels in rows]


def library():
    return nvcc("libtwo.so", "-shared -Xcompiler=-fPIC -cudart=none -lineinfo -arch=sm_90 nests.cu branches.cu")


def structures_in(folder):
    return [store.load(path)[1] for path in folder.iterdir()]


@pytest.mark.parametrize(
    ("mode", "packing"), [pytest.param("none", "none", marks=pytest.mark.full), ("speed", "LZ4"), ("size", "zstd")]
)
def test_fatbins_hold_their_cubins(mode, packing):
    assert listing(fatbin(mode)) == [("sm_80", packing, KERNELS), ("sm_90a", packing, KERNELS)]
    plain = cubin(architecture="sm_80")
    assert ask(fatbin(mode), instructions(plain), "--gpu", "sm_80") == ask(plain, instructions(plain))


def test_bundles_hold_their_code_objects():
    assert sorted(listing(bundle())) == [("gfx908", "none", KERNELS), ("gfx90a", "none", KERNELS)]
    addresses = list(map(hex, code_of(code_object())[::4]))
    assert ask(bundle(), addresses, "--gpu", "gfx90a") == ask(code_object(), addresses)


@pytest.mark.parametrize(("version", "sizes"), [(2, "II"), (3, "QQ")])
def test_compressed_bundles_follow_one_another(version, sizes):
    plain, header = bundle().read_bytes(), struct.Struct(f"<4sHH{sizes}8x")
    stream = zlib.compress(plain)
    packed = header.pack(b"CCOB", version, 0, header.size + len(stream), len(plain)) + stream
    binaries, damage = binaries_in("packed", packed + bytes(100) + packed)
    assert damage is None
    assert [bytes(one.stored) for one in binaries] == 2 * [bytes(one.stored) for one in binaries_in("", plain).binaries]
    assert len(binaries) == 4


@pytest.mark.full
def test_source_paths_are_remapped():
    answers = ask(cubin(), [".text.cube+0x0"], "-R", f"{SOURCES}=/moved")
    assert answers[".text.cube+0x0"].frames[0].file == "/moved/gpu/nests.cu"


def test_a_choice_must_leave_one_binary():
    assert "holds 2 GPU binaries; see them with --list-gpu" in error_line("pystruct", fatbin(), "--lookup", input="")
    assert "0 GPU binaries that match 'sm_75'" in error_line("pystruct", fatbin(), "--gpu", "sm_75")


def test_files_without_machine_code_for_a_gpu_say_so(app):
    only_ptx = nvcc("ptx.fatbin", "-fatbin -gencode=arch=compute_80,code=compute_80 caller.cu -rdc=true")
    for path in app, only_ptx:
        assert f"{path} holds no machine code for a GPU" in error_line("pystruct", path, "--list-gpu")


def test_a_host_binary_is_analysed_with_the_cubins_in_it(tmp_path):
    output = run("pystruct", library(), cwd=tmp_path).stdout
    assert "3 kernels among 4 functions, 2 inlined calls, source lines" in output
    assert "cube" in store.load(tmp_path / "libtwo.so.pystruct")[1].names
    names = [set(structure.names) for structure in structures_in(tmp_path / "libtwo.so.gpu")]
    assert sum(found >= KERNELS for found in names) == sum("interpret" in found for found in names) == 1


def test_the_folder_of_embedded_binaries_is_named_after_the_output(tmp_path):
    for output, folder in ("one.pystruct", "one.gpu"), ("two.gpu", "two.gpu.gpu"):
        run("pystruct", library(), "-o", tmp_path / output, "--no-loops")
        assert len(structures_in(tmp_path / folder)) == 2


def test_show_says_that_a_kernel_in_a_host_binary_needs_gpu():
    assert "choose GPU code with --list-gpu and --gpu" in run("pystruct", library(), "--show", "cube").stderr


@pytest.mark.full
def test_a_host_binary_answers_for_its_own_code_unless_a_cubin_is_chosen():
    number = [kernels for _, _, kernels in listing(library())].index({"interpret"})
    (stub,) = ask(library(), [hex(symbols(library())["interpret"].start)]).values()
    (kernel,) = ask(library(), [".text.interpret+0x0"], "--gpu", number).values()
    assert stub.frames == [("interpret", None, None)]
    assert kernel.frames[0].file.endswith("branches.cu")


@pytest.mark.full
def test_a_library_linked_with_rdc_holds_the_linked_cubin_first():
    binary = nvcc("librdc.so", "-shared -Xcompiler=-fPIC -rdc=true -lineinfo -arch=sm_90 nests.cu caller.cu")
    assert [kernels for _, _, kernels in listing(binary)][:3] == [KERNELS | {"visit"}, KERNELS, {"visit"}]
    assert "shifted  inlined at caller.cu" in run("pystruct", binary, "--gpu", 0, "--show", "visit").stdout


@pytest.mark.full
def test_a_library_from_hipcc(tmp_path):
    flags = "--offload-arch=gfx90a -include hip/hip_runtime.h -O2 -g -fPIC -shared -x hip nests.cu"
    binary = built("libnests.so", need("hipcc"), *flags.split())
    assert listing(binary) == [("gfx90a", "none", KERNELS)]
    run("pystruct", binary, cwd=tmp_path)
    (structure,) = structures_in(tmp_path / "libnests.so.gpu")
    assert {"wave", "row_sum", "loop at helpers.cuh:7"} <= set(structure.names)


@pytest.fixture
def dumps(tmp_path):
    run("pyrun", "-o", tmp_path / "measurements", "true")
    folder = tmp_path / "measurements" / "gpubins"
    folder.mkdir()
    shutil.copy(cubin(), folder / "nvidia.gpubin")
    shutil.copy(code_object(), folder / "amd.gpubin")
    return folder


def test_dumps_are_analysed_once_and_again_for_loops(dumps):
    nvdisasm()

    def account(*options):
        result = run("pystruct", dumps.parent, *options)
        assert result.stderr == ""
        return result.stdout

    assert "2 GPU binaries: 2 analysed, 0 up to date, 2 with source lines" in account()
    assert "2 GPU binaries: 0 analysed, 2 up to date" in account()
    assert "2 GPU binaries: 1 analysed, 1 up to date" in account("--gpucfg", "yes")
    assert [one.has_loops for one in structures_in(dumps.parent / "structure") if one.kernels] == [True, True]
    assert "2 GPU binaries: 2 analysed, 0 up to date" in account("--nocache")


@pytest.mark.full
def test_workers_give_the_same_results(dumps):
    nvdisasm()
    run("pystruct", dumps.parent, "--gpucfg", "yes", "-j", "1")
    alone = {path.name: path.read_bytes() for path in (dumps.parent / "structure").iterdir()}
    run("pystruct", dumps.parent, "--gpucfg", "yes", "-j", "2", "--nocache")
    assert {path.name: path.read_bytes() for path in (dumps.parent / "structure").iterdir()} == alone


def test_bad_dumps_are_named_and_the_rest_is_analysed(dumps):
    bad = {"short.gpubin": cubin().read_bytes()[:3000], "empty.gpubin": b"", "notes.txt": b"hello"}
    for name, data in bad.items():
        (dumps / name).write_bytes(data)
    os.mkfifo(dumps / "pipe")
    (dumps / "folder").mkdir()
    result = run("pystruct", dumps.parent)
    named = sorted(line.split()[1] for line in result.stderr.splitlines())
    assert named == sorted(str(dumps / name) for name in [*bad, "pipe", "folder"])
    assert "2 analysed" in result.stdout

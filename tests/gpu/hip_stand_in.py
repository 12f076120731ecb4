"""Builds the stand-in for libamdhip64 (tests/programs/gpu/hip/stand_in.h), and programs to run on it."""

import functools
import os
import re
import subprocess
from pathlib import Path

from support.commands import run
from support.tools import PROGRAMS, ROOT, build, missing, need

SOURCES = PROGRAMS / "gpu/hip"
BACK_END = ROOT / "src/hpcscope/_native/libhpcscope-amd.so"
# Functions that only have to be listed, or to take a fixed time in their stream.
SIMULATED = re.compile(
    r"hip(?!Graph|MemPool|Ipc).*(Memcpy|Memset|Prefetch|[aA]lloc|Free|Array.*(Create|Destroy)|Host(Unr|R)egister"
    r"|MemCreate|MemRelease|WaitValue|CtxSynchronize|LoadDataEx|LibraryLoad)"
)


def output_of(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def real_library():
    path = Path(output_of(need("gcc"), "-print-file-name=libamdhip64.so").strip())
    return path.resolve() if path.is_absolute() else missing("libamdhip64-dev")


def exports(library):
    """Each function's symbol version, or ''."""
    rows = (line.split() for line in output_of(need("nm"), "-D", "--defined-only", library).splitlines())
    return dict(symbol.partition("@@")[::2] for _, kind, symbol in rows if kind in "TW")


def prototypes(header, folder, *flags):
    """The types of each function's parameters, as the compiler spells them."""
    listing = folder / "prototypes"
    output_of(need("gcc"), "-x", "c", "-fsyntax-only", "-aux-info", listing, *flags, header)
    found = re.findall(r"extern .*?(\w+) \((.*)\);", listing.read_text())
    return {name: [] if types == "void" else types.split(", ") for name, types in found}


def _simulated_functions(folder):
    yield '#include "stand_in.h"'
    for name, types in prototypes(SOURCES / "newer.h", folder).items():
        if SIMULATED.match(name):
            parameters = ", ".join(f"{kind} p{i}" for i, kind in enumerate(types))
            arguments = "".join(f", p{i}" for i in range(len(types)))
            # Weak, so that a fuller definition wins.
            yield f'extern "C" NEWER {name}({parameters}) {{ return simulate(__func__{arguments}); }}'


class StandIn:
    def __init__(self, folder):
        self.folder = folder
        self._built = {}
        versions = {}
        for name, version in exports(real_library()).items():
            versions.setdefault(version, []).append(f"{name};")
        (folder / "versions").write_text("".join(f"{key} {{ {' '.join(names)} }};" for key, names in versions.items()))
        (folder / "simulated.cpp").write_text("\n".join(_simulated_functions(folder)))
        name = re.match(r".*\.so\.\d+", real_library().name)[0]
        flags = ["-std=c++17", "-shared", "-fPIC", f"-I{SOURCES}", f"-Wl,--version-script=versions,-soname,{name}"]
        sources = [*SOURCES.glob("stand_in_*.cpp"), folder / "simulated.cpp"]
        build(folder / name, *sources, compiler="g++", flags=flags)

    def program(self, name, *flags):
        """It is linked with the real library, as any other."""
        if (name, flags) not in self._built:
            common = ["--offload-arch=gfx90a", "-std=c++17", "-O1", "-g", "-w", f"-I{ROOT}/src/hpcscope/include"]
            output = self.folder / f"{name}{len(self._built)}"
            self._built[name, flags] = build(output, SOURCES / f"{name}.hip", compiler="hipcc", flags=[*common, *flags])
        return self._built[name, flags]

    @property
    def bundle(self):
        return self.program("module", "--genco")

    def environment(self, **settings):
        named = {f"HIP_STAND_IN_{name.upper()}": str(value) for name, value in settings.items()}
        return os.environ | named | {"LD_LIBRARY_PATH": str(self.folder)}

    def alone(self, *command, **settings):
        return output_of(*command, env=self.environment(**settings))

    def measure(self, output, *command, options=("-t",), input=None, **settings):
        """Returns what the program printed."""
        arguments = ["-q", "-e", "gpu=amd", *options, "-o", output, *command]
        result = run("pyrun", *arguments, input=input, env=self.environment(**settings))
        assert result.stderr == ""
        return result.stdout


@functools.cache
def shared_stand_in(base):
    """One for all tests that have this temporary folder."""
    (base / "hip").mkdir()
    return StandIn(base / "hip")

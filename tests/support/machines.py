"""Builds and measures programs for this machine, or for the other architecture under qemu."""

import contextlib
import fcntl
import os
import platform
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.commands import run
from support.tools import PROGRAMS, ROOT, build, missing, need

SHIM = ROOT / "shim"
OTHER_ARCHITECTURE = {"x86_64": "aarch64", "aarch64": "x86_64"}[platform.machine()]
LOADERS = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}
C_LIBRARIES = {"x86_64": "libc6-dev-amd64-cross", "aarch64": "libc6-dev-arm64-cross"}
# As pyrun orders them.
WRAPPERS = {"CALLS": "calls/wrappers", "MEMLEAK": "memory/wrappers", "IO": "io/wrappers", "REALTIME": "waits"}
OPTIMISED = ("-O2", "-g", "-fomit-frame-pointer", "-pthread")


def read_flags(name):
    return [flag.replace("=shim/", f"={ROOT}/shim/") for flag in shlex.split((ROOT / name).read_text(), comments=True)]


def _build_library(output, sources, compiler, flags):
    flags = [*read_flags("compile.flags"), "-Werror", f"-I{SHIM}", "-shared", "-Wl,-z,now", *flags]
    return build(output, *sorted(sources), compiler=compiler, flags=flags)


def build_shim(output, *extra_sources, compiler="gcc", flags=()):
    sources = {*SHIM.glob("*/*.c"), *extra_sources} - {*SHIM.glob("waits/*.c")}
    return _build_library(output, sources, compiler, [*flags, *read_flags("shim/link.flags")])


def build_wrappers(output, folder, compiler="gcc", flags=()):
    sources = {*(SHIM / folder).glob("*.c"), SHIM / "core/real.c"}
    return _build_library(output, sources, compiler, [*flags, *read_flags(f"shim/{folder}/link.flags")])


def build_probe(output, compiler="gcc", flags=()):
    """The unwinder as a library that a test program links with."""
    core = {SHIM / f"core/{name}.c" for name in ("sys", "memory", "modules", "image", "real")}
    return _build_library(output, {*SHIM.glob("unwind/*.c"), *core, PROGRAMS / "shim/probe.c"}, compiler, flags)


@contextlib.contextmanager
def _locked(folder):
    with (folder / "lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@dataclass
class Machine:
    compiler: str = "gcc"
    link_flags: tuple = ()
    emulator: tuple = ()
    shim: Path | None = None

    def wrappers(self, event):
        """Built when first wanted."""
        library = self.shim.with_name(f"libhpcscope-{Path(WRAPPERS[event]).parts[0]}.so")
        with _locked(library.parent):
            if not library.exists():
                build_wrappers(library, WRAPPERS[event], self.compiler, self.link_flags)
        return library

    def preload(self, options):
        events = [str(option).partition("@")[0] for option in options]
        return ":".join(map(str, [self.shim, *(self.wrappers(event) for event in WRAPPERS if event in events)]))

    def build(self, output, *sources, flags=()):
        return build(output, *sources, compiler=self.compiler, flags=[*OPTIMISED, *self.link_flags, *flags])

    def run(self, *command):
        return subprocess.run([*self.emulator, *command], capture_output=True, text=True, check=False)

    def measure(self, output, *command, options=(), environment=(), **run_options):
        if self.emulator:
            preload = self.preload(options)
            settings = [word for setting in (f"LD_PRELOAD={preload}", *environment) for word in ("-E", setting)]
            command = ["env", "-u", "LD_PRELOAD", *self.emulator, *settings, *command]
        elif environment:
            command = ["env", *environment, *command]
        return run("pyrun", *options, "-o", output, *command, **run_options)


def emulated_machine(tmp_path_factory):
    """Its shim is slow to build, so all tests and pytest's workers share one."""
    compiler = f"{OTHER_ARCHITECTURE}-linux-gnu-gcc"
    emulator = need(f"qemu-{OTHER_ARCHITECTURE}")
    need(compiler)
    libraries = Path(f"/usr/{OTHER_ARCHITECTURE}-linux-gnu/lib")
    if not (libraries / "crt1.o").exists():
        missing(C_LIBRARIES[OTHER_ARCHITECTURE])
    # Real paths, so that the measurement names files that pystruct can open.
    search = ("-Wl,--disable-new-dtags", f"-Wl,-rpath,{libraries}")
    loader = f"-Wl,--dynamic-linker={libraries / LOADERS[OTHER_ARCHITECTURE]}"
    own = tmp_path_factory.getbasetemp()
    shim = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "emulated/libhpcscope.so"
    shim.parent.mkdir(exist_ok=True)
    with _locked(shim.parent):
        if not shim.exists():
            build_shim(shim, compiler=compiler, flags=search)
    return Machine(compiler, (*search, loader), (emulator,), shim)

"""Builds and measures programs for this machine, or for the other architecture under qemu."""

import platform
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.commands import run
from support.tools import PROGRAMS, ROOT, build, missing, need

OTHER_ARCHITECTURE = {"x86_64": "aarch64", "aarch64": "x86_64"}[platform.machine()]
LOADERS = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}
C_LIBRARIES = {"x86_64": "libc6-dev-amd64-cross", "aarch64": "libc6-dev-arm64-cross"}
OPTIMISED = ("-O2", "-g", "-fomit-frame-pointer", "-pthread")


def read_flags(name):
    return [flag.replace("=shim/", f"={ROOT}/shim/") for flag in shlex.split((ROOT / name).read_text(), comments=True)]


def build_shim(output, *extra_sources, compiler="gcc", flags=(), leave_out=()):
    sources = [path for path in sorted((ROOT / "shim").rglob("*.c")) if path.name not in leave_out]
    flags = [*read_flags("compile.flags"), "-Werror", f"-I{ROOT}/shim", "-shared", "-Wl,-z,now", *flags]
    return build(output, *sources, *extra_sources, compiler=compiler, flags=flags)


def build_probe(output, compiler="gcc", flags=()):
    """The unwinder as a library that a test program links with. It wraps nothing but dlclose."""
    needed = {"sys.c", "memory.c", "modules.c", "image.c", "real.c", "tree.c", "store.c", "definitions.c"}
    needed |= {"lock.c", "identity.c", "settings.c"} | {path.name for path in (ROOT / "shim/unwind").glob("*.c")}
    leave_out = {path.name for path in (ROOT / "shim").rglob("*.c")} - needed
    stand_in = Path(output).with_name("no_threads.c")
    stand_in.write_text('#include "core/thread.h"\nTHREAD_LOCAL struct thread *current_thread;\n')
    return build_shim(output, PROGRAMS / "shim/probe.c", stand_in, compiler=compiler, flags=flags, leave_out=leave_out)


@dataclass
class Machine:
    compiler: str = "gcc"
    link_flags: tuple = ()
    emulator: tuple = ()
    shim: Path | None = None

    def build(self, output, *sources, flags=()):
        return build(output, *sources, compiler=self.compiler, flags=[*OPTIMISED, *self.link_flags, *flags])

    def run(self, *command):
        return subprocess.run([*self.emulator, *command], capture_output=True, text=True, check=False)

    def measure(self, output, *command, options=(), environment=(), **run_options):
        if self.emulator:
            settings = [word for setting in (f"LD_PRELOAD={self.shim}", *environment) for word in ("-E", setting)]
            command = ["env", "-u", "LD_PRELOAD", *self.emulator, *settings, *command]
        elif environment:
            command = ["env", *environment, *command]
        return run("pyrun", *options, "-o", output, *command, **run_options)


def emulated_machine(folder):
    compiler = f"{OTHER_ARCHITECTURE}-linux-gnu-gcc"
    emulator = need(f"qemu-{OTHER_ARCHITECTURE}")
    need(compiler)
    libraries = Path(f"/usr/{OTHER_ARCHITECTURE}-linux-gnu/lib")
    if not (libraries / "crt1.o").exists():
        missing(C_LIBRARIES[OTHER_ARCHITECTURE])
    # Real paths, so that the measurement names files that pystruct can open.
    search = ("-Wl,--disable-new-dtags", f"-Wl,-rpath,{libraries}")
    loader = f"-Wl,--dynamic-linker={libraries / LOADERS[OTHER_ARCHITECTURE]}"
    shim = build_shim(folder / "libhpcscope.so", compiler=compiler, flags=[*search, *read_flags("shim/link.flags")])
    return Machine(compiler, (*search, loader), (emulator,), shim)

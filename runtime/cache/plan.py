"""What pyrun is to simulate, and the options that tell Valgrind so."""

import os
import resource
import shutil
import sys

from hpcscope.runtime.cache import geometry
from hpcscope.runtime.cache.geometry import Cache
from hpcscope.runtime.events import CACHE
from hpcscope.runtime.failure import LaunchError
from hpcscope.runtime.quantities import bytes_in

INSTALL = "`conda install -c conda-forge valgrind` (no root needed), or `module load valgrind`"
USUAL_SIZES = "16K,64K,256K,1M,4M,16M,64M"
SMALLEST_SIZE = 4096
MOST_SIZES = 32
DEEPEST_PATH = 200
BLOCKS_BETWEEN_SAVES = 10**9  # a minute or two
LARGEST_STACK = 2**30
# Callgrind adds the unused bytes of code to those of data. In a cache this large, code is fetched only once.
CODE_CACHE_BYTES = 2**20

REFUSED_OPTIONS = {
    "trace": "-t has nothing to record, since a simulation has no time",
    "retain-recursion": "-r cannot work, since Valgrind merges the calls of a function by itself",
    "max-size": "--max-size cannot limit Valgrind's files",
    "scratch": "--scratch is not needed, since Valgrind writes seldom",
}


def find_valgrind() -> str | None:
    path = shutil.which("valgrind") or shutil.which("valgrind", path=os.path.dirname(sys.executable))
    # Debian's `valgrind` is a script that changes the program's environment.
    return path and os.path.abspath(shutil.which(f"{path}.bin") or path)


def parse_sizes(text: str) -> list[int]:
    """A range doubles from its first size to its last."""
    sizes = set()
    for part in text.split(","):
        ends = [int(bytes_in(end.strip()) or 0) for end in part.split("-", 1)]
        first, last = ends[0], ends[-1]
        if not SMALLEST_SIZE <= first <= last <= geometry.LARGEST_BYTES:
            raise LaunchError(f"bad list in --cache-sizes {text}; write sizes from 4K to 1G, as in 16K,1M or 16K-4M")
        sizes |= {last, *(first << step for step in range((last // first).bit_length()))}
    if len(sizes) > MOST_SIZES:
        raise LaunchError(f"--cache-sizes names {len(sizes)} sizes, and each is a run; give at most {MOST_SIZES}")
    return sorted(sizes)


def _refuse_others(options: dict[str, list[str]]) -> None:
    if other := next((text for text in options["event"] if text != CACHE), None):
        raise LaunchError(
            f"-e {other} cannot go with -e CACHE, since it would measure the simulator; give it a run of its own"
        )
    if refused := next((name for name in REFUSED_OPTIONS if name in options), None):
        raise LaunchError(f"with -e CACHE, {REFUSED_OPTIONS[refused]}; leave it out")
    if "cache-sizes" in options and ("delay" in options or "duration" in options):
        raise LaunchError(
            "--delay and --duration would take another part of each run of --cache-sizes; use --cache-function or -ds"
        )
    if len(options.get("cache-function", [])) > 1 or options.get("cache-function") == [""]:
        raise LaunchError("--cache-function takes one name; give the function that calls all those of interest")
    if "cache-function" in options and os.uname().machine != "x86_64":
        raise LaunchError("--cache-function needs x86-64; call hpcscope_start() and hpcscope_stop(), and give -ds")


class Plan:
    def __init__(self, options: dict[str, list[str]]) -> None:
        _refuse_others(options)
        self.machine = geometry.machine_caches(min(os.sched_getaffinity(0)))
        self.first, self.last = geometry.simulated_caches(self.machine)
        sizes = parse_sizes(options["cache-sizes"][-1] or USUAL_SIZES) if "cache-sizes" in options else []
        self.curve = sorted({geometry.acceptable(Cache(size, geometry.USUAL_WAYS, self.first.line)) for size in sizes})
        self.function = options.get("cache-function", [""])[0]
        self.starts_off = bool(self.function) or "delay" in options or "delay-sampling" in options
        self.valgrind = find_valgrind()
        if not self.valgrind:
            raise LaunchError(f"-e CACHE needs Valgrind, which is not on the PATH; get it with {INSTALL}")

    @property
    def details(self) -> dict[str, object]:
        """What `Simulation.from_json` reads."""
        return {
            "line_bytes": self.first.line,
            "first_bytes": self.first.size,
            "first_ways": self.first.ways,
            "last_bytes": self.last.size,
            "last_ways": self.last.ways,
            "levels": [cache.size for cache in self.machine],
            "sizes": [cache.size for cache in self.curve],
            "function": self.function.partition("@")[0] or None,
        }

    def settings(self, curve_point: Cache | None = None) -> dict[str, str]:
        """What shim/cache/ reads. A point of the curve is a first-level cache, of which only misses are wanted."""
        stack_bytes = resource.getrlimit(resource.RLIMIT_STACK)[0]
        options = {
            "tool": "callgrind",
            "command-line-only": "yes",
            "vgdb": "no",
            "sigill-diagnostics": "yes",
            "fair-sched": "try",
            "main-stacksize": stack_bytes if 0 < stack_bytes < LARGEST_STACK else LARGEST_STACK,
            "cache-sim": "yes",
            "cacheuse": "no" if curve_point else "yes",
            "I1": Cache(CODE_CACHE_BYTES, 16, self.first.line).option,
            "D1": (curve_point or self.first).option,
            "LL": (self.first if curve_point else self.last).option,
            "instr-atstart": "no" if self.starts_off else "yes",
            "separate-threads": "yes",
            "separate-callers": DEEPEST_PATH,
            "separate-recs": 1,
            "demangle": "no",
            "dump-instr": "yes",
            "dump-line": "no",
            "compress-pos": "no",
            "combine-dumps": "yes",
            "dump-every-bb": BLOCKS_BETWEEN_SAVES,
        }
        settings = {
            "OPTIONS": " ".join(["-q", *(f"--{name}={value}" for name, value in options.items())]),
            "ENTERING": "0",
            "CACHE_BYTES": str(0 if curve_point else self.first.size + self.last.size),
            "LINE_BYTES": str(self.first.line),
            "STARTS_OFF": str(int(self.starts_off)),
            "FUNCTION": str(int(bool(self.function))),
        }
        return {f"HPCSCOPE_VALGRIND_{name}": value for name, value in settings.items()}

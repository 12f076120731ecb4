"""Names the functions into which compilers move the bodies of OpenMP regions and tasks."""

import os
import re
from typing import NamedTuple

# gcc writes `solve._omp_fn.0`. clang writes `solve.omp_outlined`, or just `.omp_outlined.` before version 17.
_OUTLINED = re.compile(r"\.(?:_omp_fn|omp_outlined|omp_task_entry)[\w.]*$")
_NUMBER = re.compile(r"\d+$")


class Region(NamedTuple):
    host: str  # the function whose source holds it, if its name tells
    suffix: str

    @property
    def is_inner_body(self) -> bool:
        """With -g, clang makes two functions of a region: one at the directive, which calls one at the statement."""
        return "_debug__" in self.suffix.rpartition("omp_outlined")[2]


def region_of(name: str) -> Region | None:
    match = _OUTLINED.search(name) if "omp_" in name else None
    return Region(name[: match.start()], match.group()) if match else None


def is_shown_region(name: str) -> bool:
    return "[OpenMP region at " in name


def host_of(shown: str) -> str:
    """The function whose source holds the region of this name. Any other name stays as it is."""
    return shown.partition(" [OpenMP region")[0]


def shown_name(name: str, file: str | None, line: int) -> str:
    """`solve [OpenMP region at solver.c:41]` for a region. Any other name stays as it is."""
    region = region_of(name)
    if region and file and line:
        return f"{region.host} [OpenMP region at {os.path.basename(file)}:{line}]".lstrip()
    if region and region.host:
        number = _NUMBER.search(region.suffix)
        return f"{region.host} [OpenMP region{f' {number.group()}' if number else ''}]"
    return name

"""Where a roofline's figures come from, what it lacks, and how to get that."""

import os
import shlex
from collections.abc import Iterator

from hpcscope.analysis.diagnosis.roofline.hosts import HERE, hosts_of
from hpcscope.analysis.diagnosis.roofline.likeness import differences
from hpcscope.analysis.diagnosis.roofline.model import Roofline
from hpcscope.analysis.diagnosis.roofline.quantities import Quantity
from hpcscope.analysis.report.roofline.words import describe_roofs
from hpcscope.analysis.report.units import count

_NOUNS = {Quantity.TIME: "time", Quantity.OPERATIONS: "operations", Quantity.MOVED: "bytes", Quantity.FETCHED: "bytes"}


def provenance(roofline: Roofline) -> str:
    sentences = []
    for run in roofline.runs:
        own = [quantity for quantity in _NOUNS if roofline.origins.get(quantity) is run]
        if nouns := list(dict.fromkeys(_NOUNS[quantity] for quantity in own)):
            metrics = dict.fromkeys(name for quantity in own for name in run.recipes[quantity])
            how = "simulated" if run.is_simulated else ", ".join(metrics)
            what = " and ".join(filter(None, [", ".join(nouns[:-1]), nouns[-1]]))
            sentences.append(f"{what.capitalize()} from {run.name} ({how}).")
    return " ".join(sentences)


def roof_lines(roofline: Roofline) -> list[str]:
    if (peaks := roofline.peaks) is None:
        return []
    machine = f"Peaks measured on {peaks.host} ({peaks.processor or peaks.machine})."
    return [machine, *(describe_roofs(peaks, roofs) for roofs in peaks.roofs)]


def warnings(roofline: Roofline) -> Iterator[str]:
    if found := list(differences(roofline)):
        yield f"the two runs may not have done the same work, which makes the rates wrong: {'; '.join(found)}"
    peaks, hosts = roofline.peaks, hosts_of(roofline.machine_run.database)
    if peaks and peaks.host not in hosts:
        yield f"the roofs are those of {peaks.host}, but the run was on {_name_hosts(hosts)}"
    if peaks and (measured := peaks.roofs[-1].threads) <= roofline.team // 2:
        yield (
            f"{roofline.team} threads shared a node, but the roofs were measured with {measured}, "
            f"so those of L3 and memory may be too high; run `{_command(roofline)}` there, with as many CPUs"
        )


def gaps(roofline: Roofline) -> Iterator[str]:
    origins = roofline.origins
    for run in roofline.runs:
        if all(run is not origin for origin in origins.values()):
            yield f"{run.name} is not used, since it adds neither time nor counts"
    run = roofline.machine_run
    program = shlex.join(run.database.manifest.run.command) or "PROGRAM"
    launcher = " under the same launcher" if run.selection.has_several_ranks else ""
    both = f"{launcher}, and give both runs as sources"
    if Quantity.OPERATIONS not in origins and run.is_simulated:
        yield f"{run.name} counted no instructions; see what pyrun printed, and measure again"
    elif Quantity.OPERATIONS not in origins:
        yield f"operations and bytes are missing; run `pyrun -e CACHE {program}`{both}"
    elif Quantity.FETCHED not in origins:
        yield f"bytes are missing; add `-e cache-misses` to the counters, or run `pyrun -e CACHE {program}`{both}"
    if Quantity.TIME not in origins:
        yield f"time is missing, so there are no rates; run `pyrun {program}`{both}"
    if roofline.peaks is None:
        hosts = hosts_of(run.database)
        there = f"run `{_command(roofline)}` there once, or " if hosts and hosts != [os.uname().nodename] else ""
        yield (
            f"there are no roofs, since the run was on {_name_hosts(hosts)}; "
            f"{there}give pyprof `--peaks {HERE}` if this machine is of the same kind"
        )


def _command(roofline: Roofline) -> str:
    return shlex.join(["pyprof", "roofline", *(run.name for run in roofline.runs)])


def _name_hosts(hosts: list[str]) -> str:
    if not hosts or hosts == [os.uname().nodename]:
        return "another machine of this name" if hosts else "an unknown machine"
    return hosts[0] + (f" and {count(len(hosts) - 1, 'other node')}" if hosts[1:] else "")

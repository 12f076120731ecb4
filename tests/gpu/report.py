"""The report of `make test-gpu`."""

import platform
import shutil
import subprocess
import time

import hpcscope

OUTCOMES = ("failed", "error", "passed", "skipped")
DESCRIBERS = (
    ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"],
    ["rocm_agent_enumerator", "-t", "GPU"],
)


def _gpus():
    for command in DESCRIBERS:
        if shutil.which(command[0]):
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            yield from (line for line in result.stdout.splitlines() if not result.returncode and line != "gfx000")


def _details(report):
    if report.skipped:
        return report.longrepr[-1].removeprefix("Skipped: ")
    figures = [
        f"{name}: {f'{value:.4g}' if isinstance(value, float) else value}" for name, value in report.user_properties
    ]
    crash = getattr(report.longrepr, "reprcrash", None)
    return "; ".join([*figures, *(crash.message.splitlines()[:1] if crash else [])])


def gpu_report(reports_by_outcome):
    rows = sorted(
        (report.nodeid.rpartition("/")[2], outcome, _details(report))
        for outcome in OUTCOMES
        for report in reports_by_outcome.get(outcome, ())
    )
    lines = [
        f"# hpcscope {hpcscope.__version__} on GPU hardware",
        "",
        f"{time.strftime('%Y-%m-%d')}, {platform.platform()}. GPUs: {'; '.join(_gpus()) or 'none found'}.",
        "",
    ]
    if all(outcome == "skipped" for _, outcome, _ in rows):
        lines.append(f"Nothing was checked: {'; '.join(sorted({details for *_, details in rows}))}.")
    else:
        lines += ["| Check | Outcome | Details |", "|---|---|---|"]
        lines += [f"| {' | '.join(cell.replace('|', '/') for cell in row)} |" for row in rows]
    return "\n".join(lines) + "\n"

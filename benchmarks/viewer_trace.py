"""pyviewer on a generated trace of 50 million records on 1,024 rows. A folder as argument keeps the database."""

import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from causes.simulator import EPOCH_NS, PERIOD_NS, Job
from hpcscope.runtime import model
from viewing.browsing import chromium, serving, strict_page

RANKS = 1024
SAMPLES = 47_000  # on each rank, which also makes a call in each step
STEPS = 2000
PHASES = 8
FUNCTIONS = 2000
KEYS = ["+"] * 12 + ["ArrowRight"] * 4 + ["-"] * 12 + ["]"] * 3 + ["PageDown"] * 4


class LargeJob(Job):
    """Each step has phases whose samples fall in any of their functions, and then a wait."""

    def __init__(self):
        super().__init__(RANKS)
        first = self.ranks[0]
        names = [(f"phase_{index * PHASES // FUNCTIONS}", f"function_{index}") for index in range(FUNCTIONS)]
        self._leaves = np.array([first.context("solve", *path) for path in names])
        self._call = first.context("solve", "MPI_Allreduce")
        for rank in self.ranks:
            rank.paths, rank.now = first.paths, SAMPLES * PERIOD_NS
        self._first = super()._process(0, EPOCH_NS)

    def _process(self, number, start_ns):
        step_ns = SAMPLES * PERIOD_NS // STEPS
        busy_ns = int(step_ns * (0.7 + 0.2 * np.sin(number / 100)))

        def trace():
            random = np.random.default_rng(number)
            times = np.arange(SAMPLES) * PERIOD_NS + random.integers(0, PERIOD_NS // 10, SAMPLES)
            phase = np.minimum(times % step_ns * PHASES // busy_ns, PHASES - 1)
            leaf = phase * (FUNCTIONS // PHASES) + random.integers(0, FUNCTIONS // PHASES, SAMPLES)
            yield model.TracePiece(0, start_ns + times, self._leaves[leaf])

        def calls():
            ones = np.ones(STEPS, np.int64)
            begin = start_ns + np.arange(STEPS) * step_ns + busy_ns
            return model.Calls(0 * ones, begin, (step_ns - busy_ns) * ones, self._call * ones)

        return replace(
            self._first, path=Path(f"rank-{number}"), pid=100 + number, rank=number, trace=trace, calls=calls
        )


def drawn(page, selector):
    """Playwright's own waiting looks only every half second."""
    script = """async (selector) => {
        while (!document.querySelector(selector)) await new Promise((go) => setTimeout(go, 5));
        await new Promise(requestAnimationFrame);
    }"""
    page.evaluate(script, selector)


def timed(page, key):
    """Seconds from the key until the new picture has been drawn."""
    script = """async (key) => {
        const began = performance.now();
        document.querySelector(".trace-rows").dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
        while (document.body.ariaBusy === "true") await new Promise((go) => setTimeout(go, 1));
        await new Promise(requestAnimationFrame);
        return (performance.now() - began) / 1000;
    }"""
    return page.evaluate(script, key)


def peak_megabytes(process):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


def measure(database):
    with chromium() as browser, strict_page(browser) as page:
        began = time.monotonic()
        with serving(database) as (address, process):
            page.goto(f"{address}#view=trace")
            drawn(page, ".trace-statistics tbody tr")
            first = time.monotonic() - began
            drawn(page, "body[aria-busy=false]")
            whole = time.monotonic() - began
            steps = [timed(page, key) for key in KEYS]
            megabytes = peak_megabytes(process)
    print(f"{RANKS * (SAMPLES + STEPS):,} records on {RANKS:,} rows")
    print(f"first picture  {first:6.2f} s   (target: at most 2 s); at full resolution after {whole:.2f} s")
    median = 1000 * statistics.median(steps)
    print(f"zoom or pan    {1000 * max(steps):6.0f} ms  (target: at most 200 ms); the median is {median:.0f} ms")
    print(f"server         {megabytes:6.0f} MB  (target: under 1,000 MB)")


def main():
    with tempfile.TemporaryDirectory() as folder:
        database = Path(sys.argv[1] if sys.argv[1:] else folder) / "trace-database"
        if not database.exists():
            LargeJob().save(database)
        measure(database)


if __name__ == "__main__":
    main()

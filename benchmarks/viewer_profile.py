"""How soon pyviewer shows a generated tree of a million contexts, and how smoothly its table scrolls."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq

from support.commands import BIN
from support.generated import generate_job
from viewing.browsing import chromium, serving, settle, strict_page, visit

# Each makes a frame and a line of the merged tree.
CALLS = 470_000
FRAMES = 180

SCROLL = """async ([frames, jump]) => {
    const list = document.querySelector("#profile .costs");
    const times = [];
    for (let frame = 0; frame <= frames; frame++) {
        list.scrollTop = jump ? (((frame * 0.382) % 1) * list.scrollHeight) : list.scrollTop + 120;
        await new Promise(requestAnimationFrame);
        times.push(performance.now());
    }
    return times.slice(1).map((time, index) => time - times[index]);
}"""


def painted(page):
    settle(page).evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")


def report(page, what, action, target=""):
    began = time.monotonic()
    action()
    painted(page)
    print(f"{what:44}{time.monotonic() - began:6.2f} s{target and f'  (target: {target})'}", flush=True)


def scroll(page, what, *, jump):
    times = page.evaluate(SCROLL, [FRAMES, jump])
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(f"{what:44}{median:6.1f} ms a frame, 95% within {slow:.1f} ms  (target: 95% within 34 ms, two frames)")


def main():
    with tempfile.TemporaryDirectory() as folder:
        job = generate_job(Path(folder), 2, CALLS)
        subprocess.run([BIN / "pyprof", "top", job], capture_output=True, check=True)
        contexts = pq.read_metadata(job / "database/contexts.parquet").num_rows
        assert contexts >= 10**6
        with serving(job) as (address, _), chromium() as browser, strict_page(browser) as page:
            report(page, f"open {contexts:,} contexts", lambda: visit(page, address, "view=profile"), "at most 2 s")
            report(page, "open all rows", page.locator("#profile .toolbar >> text=Open all").click)
            rows = int(page.locator("#profile .costs").get_attribute("aria-rowcount")) - 1
            scroll(page, f"scroll through {rows:,} rows", jump=False)
            scroll(page, "drag the scroll bar", jump=True)
            for tab in ("Bottom-up", "Flat", "Flame graph"):
                report(page, f"switch to {tab}", page.locator("#profile .toolbar button", has_text=tab).click)


if __name__ == "__main__":
    main()

"""The profile view, from the server and from an HTML file, against pyprof."""

import random
from collections import Counter
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

import pytest
from analysis.synthetic import CPUTIME, MILLISECOND, Frame, Process, Sample, Sum, _structure, calls, make_database
from analysis.test_derive_cases import CASES, TOTALS, VALUES
from playwright.sync_api import expect

from hpcscope.analysis.database.reader import Database
from hpcscope.runtime.model import Metric
from hpcscope.runtime.mpi.model import Bin
from hpcscope.viewer.assets import PAGE
from support.commands import pyprof_json, run
from support.generated import generate_job
from support.tools import ROOT, build
from viewing.browsing import serving, settle, strict_page, visit

FAULTS = Metric("page-faults", "count", "<i>faults</i> of pages", sampled=True)
HOSTILE = '<img src=x onerror="window.hacked=1"></script>&amp;'
SOURCE = [f"int a; /* {HOSTILE} \U0001f600 */ return 1;", "</code><script>window.hacked=1</script>", "\tx = 3;", "y();"]
RATE = "rate=page-faults/CPUTIME"

# Scrolls through a list, of which only the rows in sight exist.
READ = """async (selector) => {
    const list = document.querySelector(selector), rows = [];
    for (let top = 0; top < list.scrollHeight; top += list.clientHeight - 40) {
        list.scrollTop = top;
        list.dispatchEvent(new Event("scroll"));
        for (const row of list.querySelectorAll("[aria-rowindex]")) {
            const text = (part) => [...row.querySelectorAll(part)].map((one) => one.textContent).join("");
            rows[row.ariaRowIndex - 2] = {
                depth: row.ariaLevel - 1, name: text(".scope, .own"), where: text(".where"), badges: text(".badge"),
                line: row.ariaRowIndex - 1, text: text("code"),
                values: [...row.querySelectorAll("[data-value]")].map((cell) => Number(cell.dataset.value)),
            };
        }
    }
    return rows.filter(Boolean);
}"""


class Run(NamedTuple):
    source: object
    served: str
    file: str


def invented_rank(rank):
    """Random stacks, with recursion, inlining, and calls from several lines."""
    dice = random.Random(rank)

    def frame():
        return Frame(dice.choice(["a", "ns::b<int>", HOSTILE]), dice.randint(1, 4))

    def sample(metric, scale):
        sites = [tuple(frame() for _ in range(dice.choice([1, 1, 2]))) for _ in range(dice.randint(1, 3))]
        return Sample((*calls("main"), *sites), dice.randint(1, 10**6) * scale, dice.randint(0, 1), metric)

    samples = [sample(CPUTIME, 100) for _ in range(12)] + [sample(FAULTS, 1) for _ in range(5)]
    samples.append(Sample(calls("main", "ns::solve", "leaf"), (rank + 1) * 1000 * MILLISECOND))
    sent = [Sum((), 1000 * rank + to + 1, Bin.SENT_TO, key=to, calls=9 - rank) for to in range(3) if to != rank]
    return Process(samples, rank, mpi=[Sum(calls("main", "MPI_Send"), MILLISECOND), *sent])


def viewed(source, folder):
    run("pyviewer", source, "--html", folder / "run.html")
    with serving(source) as (address, _):
        yield Run(source, address, (folder / "run.html").as_uri())


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    file = folder / "<b onclick='x'>.c"
    file.write_text("\n".join(SOURCE) + "\n")
    ranks = [invented_rank(rank) for rank in range(3)]
    yield from viewed(make_database(folder / "database", ranks, keep_recursion=True, file=file).path, folder)


@pytest.fixture(scope="module")
def pages(browser, job):
    """They stay open, since loading one costs more than most tests do."""
    with strict_page(browser) as served, strict_page(browser) as file:
        yield visit(served, job.served, "view=profile"), visit(file, job.file, "view=profile")


def show(page, **state):
    page.evaluate(
        """(state) => new Promise((done) => {
            history.replaceState(null, "", "#");
            addEventListener("hashchange", done, { once: true });
            location.hash = state;
        })""",
        urlencode({"view": "profile", **state}),
    )
    return settle(page)


def press(page, *keys, on="#profile .costs"):
    page.focus(on)
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def table(page):
    return page.evaluate(READ, "#profile .costs")


def everything(page):
    page.click("#profile .toolbar >> text=Open all")
    return table(page)


def paths(rows, amounts, label=lambda row: row["name"]):
    """Whatever the order of equal siblings."""
    found, path = Counter(), []
    for row in rows:
        path[row.get("depth", 0) :] = [label(row)]
        found[
            (*path, *(None if value is None or value != value else float(f"{value:.9g}") for value in amounts(row)))
        ] += 1
    return found


def of_page(rows, scale=1e9, **options):
    return paths(rows, lambda row: [value / scale for value in row["values"][:2]] + row["values"][2:], **options)


def of_pyprof(rows, *more, **options):
    return paths(rows, lambda row: [row[key] for key in ("inclusive", "exclusive", *more)], **options)


def selected(page):
    return page.locator("#profile .costs [aria-selected=true] :is(.scope, .own)").all_text_contents()[-1]


def state(page):
    return dict(parse_qsl(page.evaluate("location.hash.slice(1)")))


def context_of(source, name, kind):
    database = Database(source)
    contexts = database.contexts
    function = next(index for index, row in enumerate(database.functions) if row.name == name)
    return int(((contexts.function == function) & (contexts.kind == kind)).argmax())


RATES = "rate_inclusive", "rate_exclusive"


def test_top_down_equals_pyprof_tree(job, pages):
    expected = pyprof_json("tree", job.source, "--derive", RATE)
    assert len(expected) > 30
    for page in pages:
        rows = everything(show(page, derive=RATE))
        assert of_page(rows) == of_pyprof(expected, *RATES)
        assert [row["name"] for row in rows] == [row["name"] for row in expected]


def test_bottom_up_equals_pyprof_callers(job, pages):
    expected = pyprof_json("callers", job.source, "--depth", 99, "--derive", RATE)
    for page in pages:
        rows = everything(show(page, tab="bottom-up", derive=RATE))
        assert of_page(rows, label=lambda row: (row["name"], row["where"].rpartition(":")[2])) == of_pyprof(
            expected, *RATES, label=lambda row: (row["name"], str(row["line"]))
        )


@pytest.mark.parametrize("by", ["function", "line"])
def test_flat_equals_pyprof_top_for_some_ranks_and_threads(job, pages, by):
    expected = pyprof_json("top", job.source, "--by", by, "--metric", "page-faults", "--rank", "0,2", "--thread", 1)
    for page in pages:
        rows = table(show(page, tab="flat", by=by, metric="page-faults", rank="0,2", thread=1))
        assert of_page(rows, 1) == of_pyprof(expected)
        assert [row["values"][1] for row in rows] == [row["exclusive"] for row in expected]


def test_source_equals_pyprof_source_and_stays_text(job, pages):
    expected = [
        (row["line"], row["text"], row["inclusive"], row["exclusive"]) for row in pyprof_json("source", job.source)
    ]
    for page in pages:
        show(page, context=context_of(job.source, HOSTILE, 0))
        lines = page.evaluate(READ, "#profile .code")
        assert [(row["line"], row["text"], *(value / 1e9 for value in row["values"])) for row in lines] == expected
        assert page.locator("#profile .code .keyword").first.text_content() == "return"
        assert selected(page) == HOSTILE
        assert page.locator("#profile .details h2").text_content().startswith(HOSTILE)
        assert page.locator("#profile .source .path b").text_content() == "<b onclick='x'>.c"
        show(page, tab="flame", zoom=context_of(job.source, HOSTILE, 0), find="<img")
        page.hover("#profile .flame canvas", position={"x": 20, "y": 20})
        assert page.locator("#profile .tip b").text_content() == HOSTILE
        assert page.locator("#profile :is(img, script, i, [onclick])").count() == 0
        assert page.evaluate("window.hacked") is None


def test_the_plot_has_each_rank_and_chooses_one(job, pages):
    (expected,) = (row for row in pyprof_json("top", job.source) if row["name"] == "a")
    for page in pages:
        facts = show(page, tab="flat", context=context_of(job.source, "a", 0)).locator("#profile .plot .legend")
        least, mean, most = (f"{expected[f'inclusive_{key}'] * 1000:.1f} ms" for key in ("min", "mean", "max"))
        assert f"min {least} · mean {mean} · max {most}" in facts.text_content()
        show(page, context=context_of(job.source, "ns::solve", 0))
        press(page, "End", on="#profile .plot canvas")
        assert facts.text_content() == "rank 2 on node: 3.00 s inclusive, 0.00 s exclusive"
        press(page, "Enter", on="#profile .plot canvas")
        assert state(page)["rank"] == "2"
        assert "3.00 s inclusive" in page.locator("#profile .details").text_content()


def test_the_matrix_equals_pyprof_mpi(job, pages):
    expected = sorted(pyprof_json("mpi", job.source, "--table", "matrix"), key=lambda row: -row["bytes"])
    for page in pages:
        show(page, tab="matrix")
        rows = [row.split("\t") for row in page.locator("#profile .pairs tbody tr").all_inner_texts()]
        assert [row[:3] for row in rows] == [
            [str(row[key]) for key in ("sender", "receiver", "messages")] for row in expected
        ]
        press(page, "ArrowDown", "ArrowRight", "ArrowRight", on="#profile .matrix canvas")
        assert (
            page.locator("#profile .matrix [role=status]").text_content() == "From rank 0 to rank 2: 3 B in 9 messages"
        )


def test_the_matrix_follows_the_chosen_ranks(job, pages):
    served, file = (show(page, tab="matrix", rank=1) for page in pages)
    rows = [row.split("\t") for row in served.locator("#profile .pairs tbody tr").all_inner_texts()]
    assert [row[:3] for row in rows] == [["1", "2", "8"], ["1", "0", "8"]]
    assert served.get_by_role("textbox", name="Ranks").is_visible()
    assert "the whole run, since this file holds no other" in file.inner_text("#profile .matrix")
    assert "There is no rank 7." in show(served, tab="matrix", rank=7).inner_text("#profile .matrix")


def test_reused_rows_are_as_new_ones(pages):
    page = show(pages[0], tab="bottom-up")
    rows = everything(page)
    seen = page.evaluate(
        """(shares) => shares.map((share) => {
            const list = document.querySelector("#profile .costs");
            list.scrollTop = share * list.scrollHeight;
            list.dispatchEvent(new Event("scroll"));
            return [...list.querySelectorAll("[aria-rowindex]")].map((row) => [
                row.ariaRowIndex - 2, row.querySelector(".own").textContent, row.querySelectorAll(".badge").length,
            ]);
        })""",
        [0, 0.9, 0.89, 0.1, 0.11, 0.08, 1, 0],
    )
    assert len(rows) > 2 * len(seen[0])
    for shown in seen:
        assert [index for index, *_ in shown] == list(range(shown[0][0], shown[-1][0] + 1))
        for index, name, badges in shown:
            assert rows[index]["name"].endswith(name) and badges == bool(rows[index]["badges"])


def test_keys_hot_path_zoom_and_search(job, pages):
    page = show(pages[0], context=0)
    press(page, "h")
    assert selected(page) == "leaf"
    press(page, "ArrowLeft", "Enter")
    assert [row["name"] for row in table(page)] == ["ns::solve", "leaf"]
    page.click("#profile .toolbar >> text=Flat")
    assert [(row["name"], row["values"]) for row in table(settle(page))] == [
        ("leaf", [6e9, 6e9]),
        ("main", [6e9, 0]),
        ("ns::solve", [6e9, 0]),
    ]
    assert selected(page) == "solve"
    page.click("#profile .crumbs >> text=Whole program")
    page.click("#profile .toolbar >> text=Top-down")
    press(settle(page), "/", "L", "e", "a", "Enter")
    assert [row["name"] for row in table(page)] == ["main", "ns::solve", "leaf"]
    assert selected(page) == "leaf"


def test_the_flame_graph_selects_and_zooms(job, pages):
    page = show(pages[0], tab="flame", context=0, find="leaf")
    assert page.locator("#profile .table:visible .legend [role=status]").text_content().startswith("Matches: 6.00 s")
    press(page, "ArrowDown", "ArrowDown", on="#profile .flame")
    assert page.locator("#profile .details h2").text_content() == "leaf"
    page.dblclick("#profile .flame canvas", position={"x": 20, "y": 40})
    expect(page.locator("#profile .crumbs button")).to_have_text(["Whole program", "main", "solve"])


def test_the_chooser_sorting_and_a_link_that_reopens_them(job, pages, page):
    first = show(pages[0], tab="flat")
    press(first, "m")
    assert FAULTS.description in first.locator("#profile dialog").text_content()
    first.get_by_label("Also show page-faults").check()
    definition = first.get_by_label("Definition")
    definition.fill("rate=page-faults/CPU")
    definition.press("Enter")
    assert first.locator("#profile .wrong").text_content() == "At character 18: this run has no metric CPU"
    definition.fill(RATE)
    definition.press("Enter")
    definition.press("Escape")
    first.click("#profile [data-key='rate.exclusive']")
    rows = table(settle(first))
    rates = [row["values"][5] for row in rows]
    assert rates[:4] == sorted(rates[:4], reverse=True) and rates[0] > 0 and rates[-1] != rates[-1]
    page.goto(first.url)
    assert repr(table(settle(page))) == repr(rows)


def test_a_link_reveals_a_line_even_without_cost(job, pages):
    page = show(pages[0], metric="page-faults", context=context_of(job.source, "leaf", 2))
    assert selected(page) == "leaf"
    assert page.locator("#profile .code [aria-selected=true] code").text_content() == SOURCE[0]
    show(page, metric="MPI:TIME")
    assert selected(page) == "MPI_Send"
    assert table(page)[1]["badges"] == "MPI"
    assert page.locator("#profile .source [aria-pressed=true]").text_content() == "Call site"


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ({"rank": 7}, "There is no rank 7."),
        ({"thread": "x"}, "is not a number, a list or a range"),
        ({"metric": "nope", "context": 10**9, "zoom": -3, "tab": "?", "sort": "?"}, "This run has no metric nope."),
        ({"derive": "a=("}, "The derived metrics are left out: at character 4"),
        ({"find": "zzz"}, "Nothing matches"),
        ({"tab": "flat", "by": "loop"}, "No loop has any CPUTIME here"),
        ({"metric": "MPI:READ", "tab": "flame"}, "Nothing has any MPI:READ here"),
        ({"metric": "MPI:TIME", "site": "own"}, "No source"),
    ],
)
def test_empty_states(pages, address, message):
    assert message in show(pages[0], **address).inner_text("#profile")


def test_the_page_has_the_grammar_of_pyprof(pages):
    results = pages[0].evaluate(
        """async ([cases, values, totals]) => {
            FORMULAS
            return cases.map((definitions) => {
                try {
                    const formulas = parseFormulas(definitions, Object.keys(values));
                    const whole = withDerived(formulas, (name) => totals[name]);
                    const value = withDerived(formulas, (name) => values[name], whole)(formulas.at(-1).name);
                    return Number.isNaN(value) ? null : value;
                } catch (error) {
                    return error.message;
                }
            });
        }""".replace("FORMULAS", (PAGE / "profile/formulas.js").read_text().replace("\nexport ", "\n")),
        [[definitions for definitions, _ in CASES], VALUES, TOTALS],
    )
    assert results == [pytest.approx(expected) for _, expected in CASES]


@pytest.mark.full
def test_the_loops_of_a_real_run(page, tmp_path):
    source = tmp_path / "heat.c"
    source.write_text((ROOT / "examples/heat.c").read_text().replace("STEPS = 300", "STEPS = 40"))
    run("pyrun", "-o", tmp_path / "m", build(tmp_path / "heat", source, flags=("-O2", "-g", "-pthread", "-lm")))
    tree, loops = pyprof_json("tree", tmp_path / "m"), pyprof_json("top", tmp_path / "m", "--by", "loop")
    assert loops
    with serving(tmp_path / "m") as (address, _):
        assert of_page(everything(visit(page, address, "view=profile"))) == of_pyprof(tree)
        assert of_page(table(show(page, tab="flat", by="loop"))) == of_pyprof(loops)
        assert page.locator("#profile .code [aria-selected=true] .badge").text_content().startswith("loop")
        assert "This run did not use MPI" in show(page, tab="matrix").inner_text("#profile")


@pytest.mark.full
def test_the_hot_path_ends_at_a_line_of_gpu_code(page, tmp_path, monkeypatch):
    monkeypatch.setattr("analysis.synthetic._structure", lambda *parts: replace(_structure(*parts), kernels=[0]))
    (file := tmp_path / "kernel.cu").write_text("one\ntwo\nthree\n")
    samples = [Sample(((Frame("kernel", line),),), ms * MILLISECOND) for line, ms in ((1, 1), (2, 2), (3, 7))]
    source = make_database(tmp_path / "database", [Process(samples)], file=file).path
    assert pyprof_json("tree", "--hot", source)[-1]["name"] == "line kernel.cu:3"
    with serving(source) as (address, _):
        press(visit(page, address, "view=profile"), "h")
        assert page.locator("#profile .code [aria-selected=true] code").text_content() == "three"


@pytest.mark.full
def test_a_large_job(page, tmp_path):
    """Its threads' values are too many for the HTML file."""
    job = generate_job(tmp_path / "job", 4, 300_000)
    expected = pyprof_json("top", job)[0]
    for found in viewed(job, tmp_path):
        visit(page, found.served, "view=profile&tab=flat")
        assert selected(page) == expected["name"]
        assert f"max {expected['inclusive_max']:.2f} s" in page.inner_text("#profile .plot")
        total = pyprof_json(job)["metrics"]["CPUTIME"]
        show(page, tab="flat", by="module")
        assert f"mean {total / 4:,.0f} s" in page.inner_text("#profile .plot")
        visit(page, found.file, "view=profile&tab=flat")
        assert selected(page) == expected["name"]
        assert "keeps at most 1,000,000 of their values" in page.inner_text("#profile .plot")
        assert "keeps at most 1,000,000" in show(page, rank=1).inner_text("#profile")


@pytest.mark.full
def test_a_scattered_function_and_a_huge_source(page, tmp_path):
    """The plot needs several requests, and the HTML file has no room for the source."""
    file = tmp_path / "huge.c"
    file.write_text("int filler_of_forty_characters_each_one;\n" * 200_000)
    stacks = [calls(f"caller{number}", "leaf") for number in range(6000)]
    ranks = [Process([Sample(stack, rank * MILLISECOND) for stack in stacks], rank) for rank in (1, 2)]
    for found in viewed(make_database(tmp_path / "database", ranks, file=file).path, tmp_path):
        for address, text in ((found.served, "filler_of_forty"), (found.file, "This source was left out")):
            visit(page, address, "view=profile&tab=flat")
            assert "min 6.00 s · mean 9.00 s · max 12.00 s" in page.inner_text("#profile .plot")
            assert text in page.inner_text("#profile .source")

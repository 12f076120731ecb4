"""Awkward stacks, on this machine's architecture and on the other one."""

import pytest

from support.commands import folded, pyprof_json, run
from support.machines import Machine, build_probe
from support.profiles import between, seconds_under, share_under
from support.tools import build

SCENARIO_SECONDS = 0.25
NO_TABLES = ["-shared", "-fPIC", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


@pytest.fixture(scope="module")
def stacks(machine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stacks")
    bare = machine.build(folder / "libbare.so", "shim/bare.c", flags=NO_TABLES)
    return machine.build(folder / "stacks", "shim/stacks.c", bare, flags=["-rdynamic", "-ldl"])


@pytest.fixture
def paths_of(machine, stacks, tmp_path):
    def measure(scenario, **options):
        machine.measure(tmp_path / "m", stacks, scenario, **options)
        paths = folded(tmp_path / "m")
        assert seconds_under(paths, "<partial>") == 0
        return paths

    return measure


@pytest.mark.parametrize(
    "expected",
    [
        ("realigned", "aligned_and_variable", "leaf"),
        ("huge_frame", "leaf"),
        ("ends_in_call", "never_returns", "leaf"),
        ("recursion", "recurse", "leaf"),
        ("no_tables", "bare_outer", "bare_inner", "leaf"),
        ("through_plt", "bare_leaf"),
        ("wrong_tables", "lying_kernel"),
    ],
    ids=lambda expected: expected[0],
)
def test_the_path_is_exact(paths_of, expected):
    paths = paths_of(expected[0])
    assert between(paths, "main", expected[-1]) == {("main", *expected)}
    assert seconds_under(paths, "_start", "main", *expected) > 0.7 * SCENARIO_SECONDS


def test_samples_inside_code_without_tables_find_their_callers(paths_of):
    paths = paths_of("no_tables")
    assert between(paths, "main", "bare_inner") == {("main", "no_tables", "bare_outer", "bare_inner")}
    assert all(path.count("bare_inner") == 1 and "main" in path for path in paths if "bare_inner" in path)
    assert seconds_under(paths, "bare_inner") - seconds_under(paths, "leaf") > 0.05


@pytest.mark.parametrize("scenario", ["signals", "signal_stack"])
def test_through_nested_signal_handlers(paths_of, scenario):
    frames = ("main", scenario, "raise_nested", "<signal>", "outer_handler", "<signal>", "inner_handler", "leaf")
    assert seconds_under(paths_of(scenario), *frames) > 0.7 * SCENARIO_SECONDS


@pytest.mark.parametrize(("scenario", "environment"), [("vdso", []), ("plt", []), ("plt", ["LD_BIND_NOT=1"])])
@pytest.mark.full
def test_through_the_vdso_the_plt_and_the_resolver(paths_of, scenario, environment):
    paths = paths_of(scenario, environment=environment)
    assert between(paths, "main", scenario) == {("main", scenario)}
    assert seconds_under(paths, "main", scenario) > 0.7 * SCENARIO_SECONDS
    assert seconds_under(paths, "main", scenario) > 0.95 * seconds_under(paths, "main")


def test_the_vdso_is_a_module_with_names(tmp_path):
    bare = Machine().build(tmp_path / "libbare.so", "shim/bare.c", flags=NO_TABLES)
    program = Machine().build(tmp_path / "stacks", "shim/stacks.c", bare, flags=["-rdynamic", "-ldl"])
    Machine().measure(tmp_path / "m", program, "vdso")
    assert "vdso" in pyprof_json("top", tmp_path / "m")[0]["module"]
    assert not any("vdso" in warning for warning in pyprof_json("summary", tmp_path / "m")["warnings"])


def test_recursion_is_kept_on_request(paths_of):
    assert between(paths_of("recursion", options=["-r"]), "recursion", "leaf") == {
        ("recursion", *["recurse"] * 1001, "leaf")
    }


@pytest.mark.parametrize("scenario", ["deep", "bottomless"])
def test_a_cut_stack_keeps_both_ends(paths_of, scenario):
    paths = paths_of(scenario)
    assert seconds_under(paths, "_start", "main", scenario, "ping", "<cut>", "ping", "leaf") > 0.3 * SCENARIO_SECONDS
    assert max(map(len, paths)) < 4400


def test_a_coroutine_is_a_root_of_its_own(paths_of):
    assert between(paths_of("coroutine"), "<coroutine>", "leaf") == {("<coroutine>", "leaf")}


def test_c11_threads_are_sampled(paths_of):
    assert share_under(paths_of("c11_thread"), "c11_body", "leaf") > 0.3


def run_against_probe(machine, folder, source, flags=()):
    probe = build_probe(folder / "libprobe.so", machine.compiler, [*flags, *machine.link_flags[:2]])
    result = machine.run(machine.build(folder / "driver", source, probe, flags=[*flags, "-lm", "-Wl,-z,lazy"]))
    assert result.returncode == 0, result.stderr
    return map(int, result.stdout.split())


def test_agrees_with_libgcc_wherever_interrupted(machine, tmp_path):
    agreed, disagreed, partial = run_against_probe(machine, tmp_path, "shim/against_libgcc.c")
    assert (disagreed, partial) == (0, 0)
    assert agreed >= 2000


def test_nonsense_does_no_harm(machine, tmp_path):
    flags = [] if machine.emulator else ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    entries_found, stacks_walked = run_against_probe(machine, tmp_path, "shim/wild_input.c", flags)
    assert entries_found > 10000
    assert stacks_walked > 10


def test_a_freed_entry_in_the_loaders_list_is_not_followed(tmp_path):
    program = build(tmp_path / "freed", "shim/freed_entry.c", flags=["-O2", "-g", "-ldl"])
    assert run("pyrun", "-o", tmp_path / "m", program, timeout=20).stdout == "done\n"
    assert seconds_under(folded(tmp_path / "m"), "main", "spin") > 0.1

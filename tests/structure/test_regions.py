"""The names of OpenMP regions."""

import pytest

from hpcscope.structure.regions import shown_name

from .binaries import compiled, place, structure_of


def names_in(tmp_path, source, compiler, flags):
    # Linked without the OpenMP runtime, which clang may lack.
    unit = compiled(tmp_path / "unit.o", source, compiler=compiler, flags=f"-c -fPIC -fopenmp {flags}")
    structure = structure_of(compiled(tmp_path / "unit.so", unit, flags="-shared"))
    names = set(structure.names) - {".omp.reduction.reduction_func"}  # clang's helper, which is no region
    return {name for name in names if ("omp" in name.lower() and "@plt" not in name) or "OpenMP" in name}


@pytest.mark.parametrize("compiler", ["gcc", "g++", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_region_is_named_after_its_host_and_directive(tmp_path, compiler, level):
    hosts = {"fills": "prepare", "squares": "solve", "spawns": "solve", "adds": "solve"}
    expected = {f"{host} [OpenMP region at regions.c:{place('regions.c', mark)[1]}]" for mark, host in hosts.items()}
    task_body = f"solve [OpenMP region at regions.c:{place('regions.c', 'adds')[1] + 1}]"  # clang's, below its entry
    assert names_in(tmp_path, "regions.c", compiler, f"-g {level}") - {task_body} == expected


def test_fortran_hosts_have_their_source_names(tmp_path):
    assert names_in(tmp_path, "regions.f90", "gfortran", "-g -O2") == {
        "heat::relax [OpenMP region at regions.f90:7]",
        "warm [OpenMP region at regions.f90:17]",
    }


def test_without_dwarf_regions_are_numbered(tmp_path):
    assert "prepare [OpenMP region 0]" in names_in(tmp_path, "regions.c", "g++", "-O2")


@pytest.mark.parametrize("name", ["solve.omp_outlined", "solve.omp_outlined_debug__.3", "solve._omp_fn.12"])
def test_each_compilers_spelling_is_known(name):
    assert shown_name(name, "/src/solver.c", 41) == "solve [OpenMP region at solver.c:41]"

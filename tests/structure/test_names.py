import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcscope.structure.names import best_alias, readable

NAMES = {
    "i": "i",
    "memcpy@@GLIBC_2.14": "memcpy",
    "solve.constprop.0.isra.0.cold": "solve",
    "solve.partition": "solve.partition",
    "solve._omp_fn.3": "solve._omp_fn.3",
    "inner.2": "inner",
    ".omp_outlined..4": ".omp_outlined..4",
    "__heat_MOD_relax.part.0": "heat::relax",
    "_Zinvalid!": "_Zinvalid!",
    "_Reset": "_Reset",
    "_ZN9LAMMPS_NS9PairLJCut7computeEii": "LAMMPS_NS::PairLJCut::compute",
    "_ZN9LAMMPS_NS9PairLJCut7computeEii.cold": "LAMMPS_NS::PairLJCut::compute",
    "_ZL4workv.llvm.1234": "work",
    "_Z5solvev._omp_fn.0": "solve._omp_fn.0",
    "_ZN1AD2Ev": "A::~A",
    "_Z3fooB5cxx11v": "foo",
    "_ZNKR1A1fEv": "A::f",
    "_ZN12_GLOBAL__N_14workEv": "(anonymous namespace)::work",
    "_Z1fIiEN12_GLOBAL__N_11AEv": "f<int>",
    "_Z1fIiEPFvvEi": "f<int>",
    "_Z1fIiERA3_iv": "f<int>",
    "_Z1fIiEDTplfp_fp_ET_": "f<int>",
    "_Z1fIPFviEEvv": "f<void (*)(int)>",
    "_Z1fILi2EENSt9enable_ifIXltT_Li3EEvE4typeEv": "f<2>",
    "_Z1fILi2EENSt9enable_ifIXgtT_Li3EEvE4typeEv": "f<2>",
    "_ZSt9__fill_a1IPiiEN9__gnu_cxx11__enable_ifIXsrSt11__is_scalarIT0_E7__valueEvE6__typeET_S8_RKS4_": (
        "std::__fill_a1<int*, int>"
    ),
    "_ZN1AclEv": "A::operator()",
    "_ZN1AptEv": "A::operator->",
    "_ZN1AcvPKcEv": "A::operator char const*",
    "_Znam": "operator new[]",
    "_ZlsIiER1AS1_T_": "operator<<<int>",
    "_ZltIiEb1AT_": "operator<<int>",
    "_ZrsIiER1AS1_T_": "operator>><int>",
    "_ZN1A11my_operatorEv": "A::my_operator",
    "_ZN9operators3addEv": "operators::add",
    "_ZZ4mainENKUliE_clEi": "main::{lambda}::operator()",
    "_ZZ4mainENK3$_0clEi": "main::{lambda}::operator()",
    "_ZZNK1A1fEiENKUlvE0_clEv": "A::f::{lambda#2}::operator()",
    "_ZZ1fIiEvT_ENKUlS0_E_clIiEEDaS0_": "f<int>::{lambda}::operator()<int>",
    "_ZThn8_N1A1fEv": "non-virtual thunk to A::f",
    "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
}


@pytest.mark.parametrize(("symbol", "name"), NAMES.items())
def test_readable(symbol, name):
    assert readable(symbol) == name


@given(st.sampled_from(list(NAMES)), st.integers(1, 40), st.text("_ZNEIKLS019.@()<> vi", max_size=8))
def test_a_garbled_symbol_still_has_a_name(symbol, cut, inserted):
    assert readable(symbol[:cut] + inserted + symbol[cut:])


@pytest.mark.parametrize(
    ("aliases", "best"),
    [
        ([("__libc_free", 0), ("cfree", 0), ("free", 0)], "free"),
        ([("index", 1), ("strchr", 0)], "strchr"),
        ([("_IO_fopen", 0), ("fopen64", 1), ("fopen", 0)], "fopen"),
        ([("__GI___libc_write", 2), ("__write", 0), ("write", 1)], "write"),
    ],
)
def test_best_alias(aliases, best):
    assert best_alias(aliases) == best_alias(reversed(aliases)) == best

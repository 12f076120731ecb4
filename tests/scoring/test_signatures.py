"""Rules that name C++ functions with their parameters."""

import pytest

from hpcscope.runtime.filters import parse_filter
from hpcscope.structure.names import readable
from hpcscope.structure.signatures import signatures, whatever_they_return

NESTED = "_Z4pickRK4GridIS_IlEEmPKc"


@pytest.mark.parametrize(
    ("pattern", "symbol", "is_excluded"),
    [
        ("foo(int)", "_Z3fooi", True),
        ("foo(int)", "_Z3food", False),
        ("*foo(*", "_ZN1a3fooEv", True),
        ("*foo(*", "_Z6foobari", False),
        ("*int*", "_Z3fooi", False),
        (r"void\ foo(int)", "_Z3fooi", True),
        (r"*\ foo(*", "_Z3fooi", True),
        (r"static\ const\ std::pair<int,\ int>&\ a::foo()", "_ZN1a3fooEv", True),
        (r"void\ *(int)", "_Z3fooi", False),
        (r"void\*\ operator\ new(long\ unsigned\ int)", "_Znwm", True),
        (r"double\ Cell::operator\*(double)\ const", "_ZNK4CellmlEd", True),
        (r"double\ Cell::operator()(int)", "_ZN4CellclEi", True),
        ("twice<int>(int)", "_Z5twiceIiET_S0_", True),
        (r"int\ twice<int>(int)", "_Z5twiceIiET_S0_", True),
        # As c++filt prints it, and as gcc's __PRETTY_FUNCTION__ does.
        (r"pick(Grid<Grid<long>\ >\ const&,\ unsigned\ long,\ char\ const\*)", NESTED, True),
        (r"int\ pick(const\ Grid<Grid<long\ int>\ >&,\ long\ unsigned\ int,\ const\ char\*)", NESTED, True),
        ("pick(Grid*", "pick", False),
    ],
)
def test_patterns(pattern, symbol, is_excluded):
    rules = whatever_they_return(parse_filter(f"SCOREP_REGION_NAMES_BEGIN EXCLUDE {pattern}", "f"))
    assert rules.excludes(readable(symbol), symbol, None, signatures(symbol)) == is_excluded

"""The grammar of derived metrics. tests/viewing/test_profile.py puts the page to the same cases."""

import math

import numpy as np
import pytest

from hpcscope.analysis.database.formulas import evaluate, parse_formulas
from hpcscope.errors import HpcscopeError

VALUES = {
    "CPUTIME": 2,
    "MPI:TIME": 0.5,
    "MPI": 7,
    "page": 5,
    "faults": 3,
    "page-faults": 40,
    "cpu/event=1/": 9,
    "no": 0,
}
TOTALS = {name: 10 * value for name, value in VALUES.items()}
OPERAND = "expected a metric, a number or ("
OPERATOR = "expected +, -, * or /"
HEAD = "at character 1: expected NAME=, with up to 32 letters, digits or underscores"

# Definitions, and the last one's value or the error.
CASES = [
    (["a=1+2*3-4/8"], 6.5),
    ([" a = (1 + 2) * 3 "], 9),
    (["a=8-4-2"], 2),
    (["a=8/4/2"], 1),
    (["a=2*-3--1"], -5),
    (["a=1e3+.5+2.+1E-1"], 1002.6),
    (["a=MPI:TIME/CPUTIME"], 0.25),
    (["a=mpi:time+MPI"], 7.5),
    (["a=page-faults"], 40),
    (["a=page - faults"], 2),
    (["a=page-faults-faults-1"], 36),
    (["a=CPUTIME-MPI:TIME"], 1.5),
    (["a=cpu/event=1//faults"], 3),
    (["a=min(page, faults, 4)+max (1,2)+max(3)"], 8),
    (["a=CPUTIME/total(CPUTIME+1)"], 2 / 21),
    (["a=page*2", "b=A+total(a)"], 110),
    (["min=2", "b=min(min,3)"], 2),
    (["a=1/no"], None),
    (["a=no/no"], None),
    (["a=1/(1/no)"], None),
    (["a=max(1,1/no)"], None),
    (["a=1e999"], None),
    (["a=1e300*1e300"], None),
    (["a=" + "(" * 32 + "1" + ")" * 32], 1),
    (["a=" + "1+" * 198 + "1"], 199),
    (["a0=2", *(f"a{n + 1}=" + "+".join([f"a{n}"] * 64) for n in range(8))], 2**49),
    (["a=" + "(" * 33 + "1" + ")" * 33], "at character 36: more than 32 levels of nesting"),
    (["a=" + "-" * 300 + "1"], "at character 36: more than 32 levels of nesting"),
    (["a=" + "1" * 399], "a definition may have at most 400 characters"),
    ([f"a{n}=1" for n in range(17)], "at most 16 metrics can be derived"),
    ([""], HEAD),
    (["CPUTIME"], HEAD),
    (["a b=1"], HEAD),
    (["a" * 33 + "=1"], HEAD),
    (["cputime=1"], "at character 1: the name cputime is taken"),
    (["a=1", "A=2"], "at character 1: the name A is taken"),
    (["a="], f"at character 3: {OPERAND}"),
    (["a=2**3"], f"at character 5: {OPERAND}"),
    (["a=min()"], f"at character 7: {OPERAND}"),
    (["a=\u0663"], f"at character 3: {OPERAND}"),
    (["a=1 2"], f"at character 5: {OPERATOR}"),
    (["a=1;b=2"], f"at character 4: {OPERATOR}"),
    (["a=(1"], "at character 5: expected )"),
    (["a=total(1,2)"], "at character 10: expected )"),
    (["a=a"], "at character 3: this run has no metric a"),
    (["a=1+MPI:TIM"], "at character 5: this run has no metric MPI:TIM"),
    (["a=cache-misses/2"], "at character 3: this run has no metric cache-misses"),
    (["a=__import__('os')"], "at character 3: this run has no metric __import__"),
    (["a=constructor"], "at character 3: this run has no metric constructor"),
]


@pytest.mark.parametrize(("definitions", "expected"), CASES, ids=[case[-1][:30] for case, _ in CASES])
def test_grammar(definitions, expected):
    if isinstance(expected, str):
        with pytest.raises(HpcscopeError) as caught:
            parse_formulas(definitions, list(VALUES))
        assert expected in str(caught.value)
        return
    amounts = ({name: np.array(float(value)) for name, value in table.items()} for table in (VALUES, TOTALS))
    value = float(evaluate(parse_formulas(definitions, list(VALUES)), *amounts)[-1])
    assert (None if math.isnan(value) else value) == pytest.approx(expected)

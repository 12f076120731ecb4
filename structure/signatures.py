"""C++ functions as Score-P's filters name them: with parameters, and often in gcc's own words."""

import re

from hpcscope.runtime.filters import Filter, Rule
from hpcscope.structure.names import bare_name, signature_of

_INTEGER = re.compile(r"\b(unsigned )?(long long|long|short)\b(?! double)")
_BRACKETS = {"<": 1, "(": 1, ">": -1, ")": -1}
# Up to the last space before a name that has no wildcard. The `*` of a pointer belongs to the type.
_RETURN_TYPE = re.compile(r"[^(]*?(?<!operator)\\ (?=(?:[\w:~]|<[^(]*>)+(?:(?<=operator)[^(]*)?\\?\()")


def signatures(symbol: str) -> set[str]:
    """As LLVM's demangler, GNU's and gcc itself spell it."""
    if not (llvm := signature_of(symbol)):
        return set()
    # A template's, without its return type.
    plain = llvm[max(llvm.find(f"{bare_name(llvm)}("), 0) :]
    return {spelling for one in {llvm, plain} for spelling in _spellings(one)}


def _spellings(llvm: str) -> set[str]:
    gnu = re.sub(r"(?<!operator)>(?=>)", "> ", llvm)
    return {llvm, gnu, _INTEGER.sub(lambda found: f"{found[2]} {found[1] or ''}int", _with_const_first(gnu))}


def _with_const_first(signature: str) -> str:
    """`Grid<int> const&` becomes `const Grid<int>&`."""
    starts, places = [0], []  # of the type that each open bracket is at
    for token in re.finditer(r"[<(>)]|, |(?<![*)]) const\b", signature):
        step = _BRACKETS.get(token[0], 0)
        if step > 0:
            starts.append(token.end())
        elif step < 0:
            starts = starts[:-1] or [0]
        elif token[0] == ", ":
            starts[-1] = token.end()
        else:
            places += [(starts[-1], starts[-1], "const "), (*token.span(), "")]
    for start, end, text in sorted(places, reverse=True):
        signature = signature[:start] + text + signature[end:]
    return signature


def whatever_they_return(rules: Filter) -> Filter:
    """Most symbols do not have their return type, and no two overloads differ in that alone."""
    extended = []
    for rule in rules.rules:
        extended.append(rule)
        if rule.has_parameters and (found := _RETURN_TYPE.match(rule.pattern)):
            extended.append(Rule(rule.block, rule.exclude, rule.mangled, rule.pattern[found.end() :], rule.line))
    return Filter(extended) if len(extended) > len(rules.rules) else rules

"""Turns the names in symbol tables into those of the source: qualified, without parameters or return types."""

import functools
import re
from collections.abc import Iterable

import pycxxfilt

ANONYMOUS_NAMESPACE = "(anonymous namespace)"
LAMBDA = "{lambda}"
MAX_DEMANGLING_ATTEMPTS = 256
REMEMBERED_NAMES = 1 << 14

_CLONE = re.compile(
    r"\.(?:cold|warm|part|isra|constprop|lto_priv|localalias|llvm|__uniq|__part|specialized)\b(?:\.\d+)*"
)
_NUMBERED_LOCAL = re.compile(r"^([\w$]+)\.\d+$")
_FORTRAN_MODULE = re.compile(r"^__([a-z][a-z0-9_.]*)_MOD_")
_DEMANGLED_SUFFIX = re.compile(r" \((\.[\w.]+)\)$")
_DECORATION = re.compile(r"\[abi:[^\]]*\]|::h[0-9a-f]{16}$")
_GENERATED = re.compile(r"[a-z -]+ (?:thunk to|routine for|clone for) ")
_LAMBDA = re.compile(r"'lambda(\d*)'|\$_\d+(?=::operator\(\))")
_QUALIFIERS = re.compile(r"(?: (?:const\b|volatile\b|restrict\b|&&?))*")
# `operator<<int>` is operator< with a template argument.
_OPERATOR = r"""\boperator(?:\(\)|\[\]|\ (?:new|delete)\b(?:\[\])?|""\ ?\w+
    |<=>|<<=|<<(?![\w'])|>>=?|->\*?|&&|\|\||\+\+|--|[-+*/%^&|!=<>]=?|[~,])"""
_QUALIFIED = r"(?:\w+|::)(?:::|(?!operator\b)\w+)*+"
_NAME_TOKEN = re.compile(
    rf"{_OPERATOR}|\boperator\ [^(]+|\(anonymous\ namespace\)|'lambda\d*'|\$_\d+|{_QUALIFIED}|.",
    re.VERBOSE | re.S,
)
_ANGLE_TOKEN = re.compile(rf"{_OPERATOR}|->|\ (?:<<?=?|>=)\ |[<>(]", re.VERBOSE)


def as_text(name: bytes) -> str:
    return name.decode(errors="backslashreplace")


@functools.lru_cache(REMEMBERED_NAMES)
def readable(symbol: str) -> str:
    """The name that a symbol has in the source. The compiler's clones of a function share that function's name."""
    name = symbol.partition("@")[0] or symbol
    if "." in name:
        name = _NUMBERED_LOCAL.sub(r"\1", _CLONE.sub("", name)) or symbol
    if not name.startswith(("_Z", "_R")):
        return _FORTRAN_MODULE.sub(r"\1::", name)
    demangled = _demangled(name)
    if not demangled:
        return name
    if "[abi:" in demangled or "17h" in name:
        demangled = _DECORATION.sub("", demangled)
    signature, *suffix = _DEMANGLED_SUFFIX.split(demangled) if "." in name else [demangled]
    if name.startswith("_R"):
        return signature
    generated = _GENERATED.match(signature)
    prefix = generated.group() if generated else ""
    return prefix + (bare_name(signature.removeprefix(prefix)) or name) + "".join(suffix)


def signature_of(symbol: str) -> str | None:
    """A C++ function's name with its parameters. Only a template's symbol has the return type too."""
    demangled = _demangled(symbol) if symbol.startswith("_Z") else None
    return demangled and _DECORATION.sub("", demangled)


def best_alias(aliases: Iterable[tuple[str, int]]) -> str:
    """The name that programmers know, among those of one function. Each comes with its binding's rank, best first."""
    candidates = set(aliases)
    shortest = min((name for name, _ in candidates), key=lambda name: (len(name), name))

    def obscurity(alias: tuple[str, int]) -> tuple[int, bool, int, int, str]:
        name, binding = alias
        underscores = len(name) - len(name.lstrip("_"))
        # Libraries define `PMPI_Send` or `__libc_malloc`, and export the public name as a weak alias.
        is_prefixed = name != shortest and name.endswith(shortest)
        return underscores, is_prefixed, binding, len(name), name

    return min(candidates, key=obscurity)[0]


def _demangled(name: str) -> str | None:
    prefix, end = name, 0
    for _ in range(MAX_DEMANGLING_ATTEMPTS):
        try:
            demangled: str | None = pycxxfilt.demangle(prefix)
            return demangled
        except ValueError:
            # The demangler rejects some of gcc's return types. The name comes before them, and demangles by itself.
            end = name.find("E", end) + 1
            if not end:
                break
            prefix = name[:end]
    return None


def bare_name(signature: str) -> str:
    """The qualified name in a demangled signature."""
    name, position = "", 0
    while token := _NAME_TOKEN.match(signature, position):
        text, start, position = token.group(), token.start(), token.end()
        if text == "<":
            position = _after_angles(signature, start)
            # A lambda's template parameters are its signature, not part of its name.
            name += "" if name.endswith("}") else signature[start:position]
        elif text == "(" and name:
            position = _after_parameters(signature, start)
            if not name.endswith("decltype") and not signature.startswith("::", position):
                break
        elif text in (" ", "*", "&", "("):
            name = ""  # that was the return type, which for a pointer to a function surrounds the name
        elif closure := _LAMBDA.match(signature, start):
            name += f"{{lambda#{int(closure[1]) + 2}}}" if closure[1] else LAMBDA
        else:
            name += text
    return name


def _after_brackets(text: str, start: int, opening: str, closing: str) -> int:
    """Leaps from one closing bracket to the next, because template arguments run to kilobytes."""
    position, depth = start + 1, 1
    while end := text.find(closing, position) + 1:
        depth += text.count(opening, position, end) - 1
        if depth == 0:
            return end
        position = end
    return len(text)


def _after_parentheses(text: str, start: int) -> int:
    return _after_brackets(text, start, "(", ")")


def _after_parameters(text: str, start: int) -> int:
    qualifiers = _QUALIFIERS.match(text, _after_parentheses(text, start))
    return qualifiers.end() if qualifiers else len(text)


def _after_angles(text: str, position: int) -> int:
    end = _after_brackets(text, position, "<", ">")
    span = text[position : end + 1]
    # Mostly every angle is a bracket. Operators and expressions have others.
    if not ("operator" in span or "->" in span or " <" in span or " >" in span):
        return end
    depth = 0
    while token := _ANGLE_TOKEN.search(text, position):
        position = _after_parentheses(text, token.start()) if token.group() == "(" else token.end()
        depth += {"<": 1, ">": -1}.get(token.group(), 0)
        if depth == 0:
            return position
    return len(text)

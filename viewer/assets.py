"""The page's code and styles. Each is joined into one text, since a request costs the browser more than a module."""

import posixpath
import re
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

PAGE = Path(__file__).parent / "page"

# The only forms that the page's modules use.
_IMPORT = re.compile(r'^import \{([\w\s,]+)\} from "(\.[^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=const |class |function |async function )", re.MULTILINE)


def _files(suffix: str) -> dict[str, str]:
    paths = sorted(PAGE.rglob(f"*{suffix}"), key=lambda path: (len(path.parts), path))
    return {path.relative_to(PAGE).as_posix(): path.read_text(encoding="utf-8") for path in paths}


@cache
def style() -> str:
    return "".join(_files(".css").values())


@cache
def script() -> str:
    """Each module becomes a function that returns what the others import from it."""
    needs: dict[str, list[str]] = defaultdict(list)
    gives: dict[str, list[str]] = defaultdict(list)

    def body(module: str, code: str) -> str:
        def link(statement: re.Match[str]) -> str:
            other = posixpath.normpath(posixpath.join(posixpath.dirname(module), statement[2]))
            needs[module].append(other)
            gives[other] += re.findall(r"\w+", statement[1])
            return f'const {{{statement[1]}}} = modules["{other}"];'

        return _EXPORT.sub("", _IMPORT.sub(link, code))

    bodies = {module: body(module, code) for module, code in _files(".js").items()}
    names = {module: ", ".join(sorted(set(gives[module]))) for module in bodies}
    return "const modules = {};\n" + "".join(
        f'modules["{module}"] = (() => {{\n{bodies[module]}return {{ {names[module]} }};\n}})();\n'
        for module in TopologicalSorter(needs).static_order()
    )


def index_page(head: str) -> str:
    return (PAGE / "index.html").read_text(encoding="utf-8").replace("<!-- head -->", head)

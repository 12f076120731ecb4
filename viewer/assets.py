"""The files of the page."""

from functools import cache
from pathlib import Path

PAGE = Path(__file__).parent / "page"
TYPES = {".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8"}
ENTRY = "main.js"


@cache
def assets() -> dict[str, bytes]:
    """By their paths within the page. Nothing else is ever served."""
    files = sorted((path for path in PAGE.rglob("*") if path.suffix in TYPES), key=lambda path: (len(path.parts), path))
    return {path.relative_to(PAGE).as_posix(): path.read_bytes() for path in files}


def names_of_kind(suffix: str) -> list[str]:
    return [name for name in assets() if name.endswith(suffix)]


def index_page(head: str) -> str:
    return (PAGE / "index.html").read_text(encoding="utf-8").replace("<!-- head -->", head)

"""Writes the page, its code and all its answers as one HTML file."""

import base64
import gzip
import hashlib
import json
import posixpath
import re
from typing import TextIO

from hpcscope.viewer import wire
from hpcscope.viewer.assets import ENTRY, assets, index_page, names_of_kind
from hpcscope.viewer.routes import VIEWS
from hpcscope.viewer.session import Session

_RELATIVE_IMPORT = re.compile(r'(?<=from ")\.\.?/[^"]+(?=";$)', re.MULTILINE)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _module(name: str) -> str:
    """A module in a data address has no folder, so its imports get names that the import map knows."""
    folder = posixpath.dirname(name)
    code = _RELATIVE_IMPORT.sub(lambda path: posixpath.normpath(f"page/{folder}/{path[0]}"), assets()[name].decode())
    return f"data:text/javascript;base64,{_base64(code.encode())}"


def _allowed(text: str) -> str:
    return f"'sha256-{_base64(hashlib.sha256(text.encode()).digest())}'"


def write_html(session: Session, file: TextIO) -> None:
    """All that comes from the run is in base 64, so none of it can be taken for markup."""
    stored = [
        [_base64(json.dumps([route, dict(question)]).encode()), _base64(gzip.compress(wire.pack(answer), 6, mtime=0))]
        for view in VIEWS
        for route, question, answer in view.store(session)
    ]
    imports = json.dumps({"imports": {f"page/{name}": _module(name) for name in names_of_kind(".js")}})
    style = "".join(assets()[name].decode() for name in names_of_kind(".css"))
    start = f'import "page/{ENTRY}";'
    policy = (
        f"default-src 'none'; script-src data: {_allowed(imports)} {_allowed(start)}; style-src {_allowed(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    head = [
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f"<style>{style}</style>",
        f'<script type="importmap">{imports}</script>',
        f'<script type="module">{start}</script>',
        f'<script type="application/json" id="stored">{json.dumps(stored)}</script>',
    ]
    file.write(index_page("\n".join(head)))

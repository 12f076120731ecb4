"""Writes the page, its code and all its answers as one HTML file."""

import base64
import gzip
import hashlib
import json
from typing import TextIO

from hpcscope.viewer import wire
from hpcscope.viewer.assets import index_page, script, style
from hpcscope.viewer.routes import VIEWS, view_named
from hpcscope.viewer.session import Session


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _allowed(text: str) -> str:
    return f"'sha256-{_base64(hashlib.sha256(text.encode()).digest())}'"


def write_html(session: Session, file: TextIO) -> None:
    """All that comes from the run is in base 64, so none of it can be taken for markup."""
    stored = [
        [_base64(json.dumps([route, dict(question)]).encode()), _base64(gzip.compress(wire.pack(answer), 6, mtime=0))]
        for view in VIEWS
        for route, question, answer in view_named(view).store(session)
    ]
    policy = (
        f"default-src 'none'; script-src {_allowed(script())}; style-src {_allowed(style())}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    head = [
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f"<style>{style()}</style>",
        f'<script type="module">{script()}</script>',
        f'<script type="application/json" id="stored">{json.dumps(stored)}</script>',
    ]
    file.write(index_page("\n".join(head)))

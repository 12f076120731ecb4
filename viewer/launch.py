"""Opens the sources, and then serves them or writes the HTML file."""

import contextlib
import getpass
import os
import shlex
import socket
import tempfile
import threading
import webbrowser
from argparse import Namespace
from functools import partial
from pathlib import Path

from hpcscope.analysis.database.restriction import restricted
from hpcscope.analysis.database.store import open_source
from hpcscope.analysis.formats.importers import IMPORTERS
from hpcscope.analysis.formats.output import file_output
from hpcscope.analysis.report.scope import scope_options
from hpcscope.analysis.report.units import spell_bytes
from hpcscope.command import clean_up_on_termination, say
from hpcscope.errors import HpcscopeError
from hpcscope.viewer.server import LOOPBACK, Server
from hpcscope.viewer.session import Session
from hpcscope.viewer.standalone import write_html

_tell = partial(say, "pyviewer")


def view(options: Namespace) -> None:
    clean_up_on_termination()
    with contextlib.ExitStack() as cleanup:
        session = None
        for source in options.sources:
            database = cleanup.enter_context(open_source(source, importers=IMPORTERS, tell=_tell))
            path = str(source)
            try:
                part = restricted(database, options.region, options.start, options.end)
            except HpcscopeError as error:
                raise HpcscopeError(f"{path}: {error}" if options.sources[1:] else str(error)) from None
            session = Session(
                part, [f"./{path}" if path.startswith("-") else path, *scope_options(part.scope)], session
            )
        assert session
        if options.html:
            _write(session, options.html, force=options.force)
        else:
            _serve(session, options.port or 0, opens_browser=not options.no_browser)


def _write(session: Session, path: Path, *, force: bool) -> None:
    with file_output(path, force=force, option="--html") as draft, draft.open("w", encoding="utf-8") as file:
        write_html(session, file)
    if path.is_file():
        whose = "the runs'" if session.before else "the run's"
        _tell(f"wrote {path} ({spell_bytes(path.stat().st_size)}); it holds {whose} names and source code")


def _serve(session: Session, port: int, *, opens_browser: bool) -> None:
    with Server(session, port) as server, tempfile.TemporaryDirectory(prefix="pyviewer-") as private:
        print(server.address, flush=True)
        _tell(f"from another machine, first run: {_tunnel(server.port)}")
        _tell("open the address above in a browser; Ctrl-C stops the server")
        # Every view needs the tree, which can be read while the browser starts.
        threading.Thread(target=lambda: session.database.contexts).start()
        # Without a display, a text browser would take over the terminal.
        if opens_browser and any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")):
            threading.Thread(target=_open_browser, args=(server.address, Path(private)), daemon=True).start()
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


def _tunnel(port: int) -> str:
    host = socket.gethostname()
    with contextlib.suppress(KeyError, OSError):
        host = f"{getpass.getuser()}@{host}"
    return shlex.join(["ssh", "-L", f"{port}:{LOOPBACK}:{port}", "-N", host])


def _open_browser(address: str, private: Path) -> None:
    """By way of a file, since everyone on the machine can read a browser's command line."""
    page = private / "open.html"
    page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={address}"><title>pyviewer</title>')
    webbrowser.open(page.as_uri())

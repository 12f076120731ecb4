"""Downloads debug files from the servers that DEBUGINFOD_URLS names, and remembers their answers."""

import contextlib
import os
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, TypeVar

from hpcscope.errors import HpcscopeError
from hpcscope.runtime.cachefolder import cache_folder, create_cache_folder, mark_used, trim

Opened = TypeVar("Opened")

# The variables are those of elfutils' client.
SERVERS_VARIABLE = "DEBUGINFOD_URLS"
DEFAULT_LIMITS = {"DEBUGINFOD_TIMEOUT": 10, "DEBUGINFOD_MAXTIME": 600, "DEBUGINFOD_MAXSIZE": 16 << 30}
SECONDS_TO_TRUST_AN_ABSENCE = 600
MAX_BUILD_ID_DIGITS = 128
CHUNK_BYTES = 1 << 20

# Otherwise a server that is down would cost its time-out once for each module.
_unreachable: dict[str, str] = {}


class DownloadError(HpcscopeError):
    def __init__(self, server: str, cause: str) -> None:
        super().__init__(server, cause)

    def __str__(self) -> str:
        server, cause = self.args
        return f"the debuginfod server {server} failed ({cause}); try again, or take it out of {SERVERS_VARIABLE}"


def may_have(build_id: str) -> bool:
    return bool(_servers_to_ask(build_id))


def fetch(build_id: str, open_checked: Callable[[str], Opened]) -> Opened | None:
    """The debug file with this build id. `open_checked` raises HpcscopeError for any other file."""
    servers = _servers_to_ask(build_id)
    if not servers:
        return None
    kept = cache_folder() / f"{build_id}.debug"
    with contextlib.suppress(OSError, HpcscopeError):
        mark_used(kept)
        return open_checked(str(kept))
    failures = []
    for server in servers:
        try:
            if opened := _fetch_from(server, build_id, kept, open_checked):
                return opened
        except DownloadError as error:
            failures.append(error)
    if failures:
        raise failures[0]
    return None


def _servers_to_ask(build_id: str) -> list[str]:
    servers = os.environ.get(SERVERS_VARIABLE, "").split() if 0 < len(build_id) <= MAX_BUILD_ID_DIGITS else []
    return [server for server in servers if not _is_recent(_absence_mark(server, build_id))]


def _absence_mark(server: str, build_id: str) -> Path:
    return cache_folder() / f"{build_id}-{zlib.crc32(os.fsencode(server)):x}.absent"


def _is_recent(mark: Path) -> bool:
    try:
        return time.time() - mark.stat().st_mtime < SECONDS_TO_TRUST_AN_ABSENCE
    except OSError:
        return False


def _limit(variable: str) -> int:
    setting = os.environ.get(variable, "")
    return (int(setting) if setting.isdecimal() else 0) or DEFAULT_LIMITS[variable]


def _fetch_from(server: str, build_id: str, kept: Path, open_checked: Callable[[str], Opened]) -> Opened | None:
    import tempfile

    try:
        descriptor, partial = tempfile.mkstemp(".partial", ".", create_cache_folder())
    except OSError:
        descriptor, partial = tempfile.mkstemp()
    try:
        with open(descriptor, "wb") as file:
            found = _download(server, build_id, file)
        if not found:
            with contextlib.suppress(OSError):
                _absence_mark(server, build_id).touch()
            return None
        try:
            opened = open_checked(partial)
        except HpcscopeError:
            raise DownloadError(server, f"it sent something other than the debug file of build {build_id}") from None
        with contextlib.suppress(OSError):
            os.replace(partial, kept)
        return opened
    finally:
        Path(partial).unlink(missing_ok=True)
        trim()


def _download(server: str, build_id: str, file: IO[bytes]) -> bool:
    import http.client
    import urllib.error
    import urllib.request

    if not server.startswith(("http://", "https://")):
        raise DownloadError(server, "it is not an http or https address")
    if server in _unreachable:
        raise DownloadError(server, _unreachable[server])
    url = f"{server.rstrip('/')}/buildid/{build_id}/debuginfo"
    deadline = time.monotonic() + _limit("DEBUGINFOD_MAXTIME")
    try:
        with urllib.request.urlopen(url, timeout=_limit("DEBUGINFOD_TIMEOUT")) as response:
            while chunk := response.read1(CHUNK_BYTES):
                if file.tell() + len(chunk) > _limit("DEBUGINFOD_MAXSIZE"):
                    raise DownloadError(server, "the file is larger than DEBUGINFOD_MAXSIZE")
                if time.monotonic() > deadline:
                    raise DownloadError(server, "the download takes longer than DEBUGINFOD_MAXTIME")
                file.write(chunk)
            if response.length:
                raise DownloadError(server, "the download was cut short")
    except urllib.error.HTTPError as error:
        error.close()
        if error.code == http.HTTPStatus.NOT_FOUND:
            return False
        raise DownloadError(server, f"HTTP status {error.code}") from None
    except (OSError, ValueError, OverflowError, http.client.HTTPException) as error:
        _unreachable[server] = str(getattr(error, "reason", error))
        raise DownloadError(server, _unreachable[server]) from None
    return True

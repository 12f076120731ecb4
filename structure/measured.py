"""Opens the binary behind a measured module, and refuses one that has changed since the run."""

import contextlib
from pathlib import Path

from hpcscope.runtime.kept import kept_path
from hpcscope.runtime.model import Module
from hpcscope.structure.elf import ElfFile, UnusableBinaryError
from hpcscope.structure.store import Fingerprint

REMEDY = "put the measured build back, or measure again"
_NO_NAMES = ", so its code has no names"


def open_module(module: Module) -> ElfFile:
    try:
        elf = ElfFile(module.path, module.image) if module.image else ElfFile.open(module.path)
    except FileNotFoundError:
        cause = "has been deleted or moved since the run"
    except OSError as error:
        raise _without_names(module, f"cannot be read ({error.strerror})", "make it readable") from None
    except UnusableBinaryError as error:
        _, cause, _ = error.args
    else:
        if module.image or fingerprint_of(elf).matches(module):
            return elf
        cause = "has been rebuilt or replaced since the run"
    raise _without_names(module, cause, REMEDY)


def open_module_or_copy(module: Module) -> tuple[ElfFile, str | None]:
    """With a warning, if it is the copy that pyrun kept."""
    try:
        return open_module(module), None
    except UnusableBinaryError as error:
        if (copy := _kept_copy(module)) is None:
            raise
        cause = error.args[1].removesuffix(_NO_NAMES)
        return copy, f"{module.path} {cause}; its names come from pyrun's copy of the measured build"


def _kept_copy(module: Module) -> ElfFile | None:
    pattern = Path(kept_path(module.path, None if module.build_id else (module.file_size, module.file_mtime_ns)))
    for path in pattern.parent.glob(pattern.name):
        with contextlib.suppress(OSError, UnusableBinaryError):
            if ElfFile.open(str(path)).build_id == module.build_id:
                # Under its own name, beside which its debug files are looked for.
                return ElfFile(module.path, path.read_bytes())
    return None


def fingerprint_of(elf: ElfFile) -> Fingerprint:
    return Fingerprint.of(Module(elf.path, elf.build_id, elf.size, elf.mtime_ns))


def _without_names(module: Module, cause: str, remedy: str) -> UnusableBinaryError:
    return UnusableBinaryError(module.path, cause + _NO_NAMES, remedy)

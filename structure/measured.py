"""Opens the binary behind a measured module, and refuses one that has changed since the run."""

from hpcscope.runtime.model import Module
from hpcscope.structure.elf import ElfFile, UnusableBinaryError
from hpcscope.structure.store import Fingerprint

REMEDY = "put the measured build back, or measure again"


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


def fingerprint_of(elf: ElfFile) -> Fingerprint:
    return Fingerprint.of(Module(elf.path, elf.build_id, elf.size, elf.mtime_ns))


def _without_names(module: Module, cause: str, remedy: str) -> UnusableBinaryError:
    return UnusableBinaryError(module.path, f"{cause}, so its code has no names", remedy)

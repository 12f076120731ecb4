"""The binaries in a measurement's gpubins/ that have samples."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hpcscope.errors import HpcscopeError
from hpcscope.runtime.model import Module
from hpcscope.structure.magic import GPU_DUMPS
from hpcscope.structure.model import Structure
from hpcscope.structure.modules import FOLDER
from hpcscope.structure.remap import Remap, load_remaps, remapped

if TYPE_CHECKING:
    from hpcscope.structure.gpu.files import Function


class Dump(NamedTuple):
    module: Module
    structure: Structure  # with loops and calls, if there is a disassembler
    functions: Sequence["Function"]


class Dumps:
    """Analyses each when it is first asked for, unless pystruct has."""

    def __init__(self, measurement: Path, remaps: Sequence[Remap]) -> None:
        self._measurement = measurement
        self._folder = (measurement / GPU_DUMPS).resolve()
        self._remaps = remaps
        self._known: dict[str, Dump | str] = {}

    def structures_among(self, modules: Iterable[Module]) -> dict[str, Structure]:
        """Of those that `find` gave, here or in another process; by identity."""
        found = (self.find(one.name) for one in modules if Path(one.path).parent == self._folder)
        return {dump.module.identity: dump.structure for dump in found if isinstance(dump, Dump)}

    def find(self, name: str) -> Dump | str:
        """The binary of this file name, or why it can't be used."""
        if name not in self._known:
            path = self._folder / Path(name).name
            try:
                self._known[name] = self._analyse(path)
            except HpcscopeError as error:
                self._known[name] = f"{error}; its samples have no lines"
        return self._known[name]

    def _analyse(self, path: Path) -> Dump:
        # Imported late: most runs have no samples from a GPU.
        from hpcscope.structure.gpu.batch import stored_or_recovered
        from hpcscope.structure.gpu.containers import find_binaries

        try:
            binaries, damage = find_binaries(path) if path.is_file() else ([], f"{path} is missing")
        except OSError as error:
            binaries, damage = [], f"{path} cannot be read ({error.strerror})"
        if len(binaries) != 1:
            raise HpcscopeError(damage or f"{path} is not one GPU binary")
        binary, folder = binaries[0].open(), self._measurement / FOLDER
        structure = stored_or_recovered(binary, folder, gpucfg=True, reuse=True).structure
        structure = remapped(structure, [*self._remaps, *load_remaps(folder)])
        return Dump(Module(str(path), binary.fingerprint().build_id), structure, binary.functions())

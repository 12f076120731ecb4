"""Debian's LAMMPS, on the example input."""

from support.tools import ROOT, need

# Keeps Open MPI on this machine, and lets root use it.
LOCAL_MPI = {
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "UCX_TLS": "self,sm",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def lammps_command(steps):
    return [need("lmp"), "-in", ROOT / "examples/lammps-imbalanced.in", "-log", "none", "-var", "steps", steps]

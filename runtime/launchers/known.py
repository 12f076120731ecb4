"""The launchers that we know. shim/core/launchers.c gets this table too, since ranks may start after pyrun has run."""

import os


class Launcher:
    """`rank`, `size` and `proof` name variables. `identity` names those that tell one launch from the next."""

    def __init__(self, rank: str, size: str, *, identity: str, programs: str, proof: str = "") -> None:
        self.rank = rank
        self.size = size
        self.proof = proof or rank  # without it, the rank's variable is someone else's
        self.identity = identity.split()
        self.programs = programs.split()  # its commands and daemons; for Python, the script or module


TORCHRUN = Launcher(
    "RANK",
    "WORLD_SIZE",
    proof="TORCHELASTIC_RUN_ID",
    identity="TORCHELASTIC_RUN_ID MASTER_ADDR MASTER_PORT",
    programs="torchrun torch.distributed.run torch.distributed.launch",
)
OPEN_MPI = Launcher(
    "OMPI_COMM_WORLD_RANK",
    "OMPI_COMM_WORLD_SIZE",
    identity="PMIX_NAMESPACE OMPI_MCA_orte_precondition_transports",
    programs="mpirun mpiexec mpirun.openmpi mpiexec.openmpi oshrun orterun orted prterun prte prted prun",
)
PALS = Launcher("PALS_RANKID", "PMI_SIZE", identity="PALS_APID", programs="mpirun mpiexec aprun palsd")
JSRUN = Launcher("JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", identity="LSB_JOBID PMIX_NAMESPACE", programs="jsrun jsmd")
HYDRA = Launcher(
    "PMI_RANK",
    "PMI_SIZE",
    # Slurm and Flux set PMI_RANK too, and a container may hide which of the three did.
    identity="I_MPI_HYDRA_UUID SLURM_JOB_ID SLURM_STEP_ID FLUX_JOB_ID",
    programs="mpirun mpiexec mpirun.mpich mpiexec.mpich mpiexec.hydra hydra_pmi_proxy hydra_bstrap_proxy",
)
FLUX = Launcher("FLUX_TASK_RANK", "FLUX_JOB_SIZE", identity="FLUX_JOB_ID", programs="py-runner.py flux-job flux-shell")
SLURM = Launcher(
    "SLURM_PROCID",
    "SLURM_STEP_NUM_TASKS",
    proof="SLURM_STEP_NUM_TASKS",  # a batch script has SLURM_PROCID too
    identity="SLURM_JOB_ID SLURM_STEP_ID SLURM_RESTART_COUNT",
    programs="srun slurmstepd",
)

# In the order in which they usually nest, innermost first.
LAUNCHERS = (TORCHRUN, OPEN_MPI, PALS, JSRUN, HYDRA, FLUX, SLURM)


def inherited() -> list[Launcher]:
    """Those whose variables pyrun has."""
    return [launcher for launcher in LAUNCHERS if launcher.rank in os.environ and launcher.proof in os.environ]


def launched_program(command: list[str]) -> str | None:
    """A good guess at the program in a launcher's command, to name the directory after."""
    if not any(os.path.basename(command[0]) in launcher.programs for launcher in LAUNCHERS):
        return None
    folders = [".", *os.get_exec_path()]
    for before, word in enumerate(command[1:]):
        paths = (os.path.join(folder, word) for folder in folders)
        is_program = any(os.path.isfile(path) and (word.endswith(".py") or os.access(path, os.X_OK)) for path in paths)
        if is_program and not command[before].endswith(("agent", "-exec", "prolog", "epilog")):
            return word
    return None


def table_setting(own: Launcher | None) -> str:
    """The table as the shim reads it. `own` is the launcher of which pyrun is a rank."""
    stale = set(inherited()) - {own}
    rows = (["-" if one in stale else "?", one.rank, one.size, one.proof, *one.programs, ":"] for one in LAUNCHERS)
    return "".join(",".join(row) for row in rows)

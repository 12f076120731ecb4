"""Recording on a node's own storage. Until a process's file is collected, a link to it stands in its place."""

import os

from hpcscope.runtime.failure import LaunchError

PREFIX = "hpcscope-"
NETWORK_FILE_SYSTEMS = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "panfs", "wekafs", "dvs", "9p")
NETWORK_FUSE_SYSTEMS = ("fuse.sshfs", "fuse.glusterfs", "fuse.daos", "fuse.ceph")


def prepare(directory: str) -> str:
    """The start of the paths of this run's files there."""
    try:
        os.makedirs(directory, exist_ok=True)
    except OSError as error:
        raise LaunchError(f"cannot use {directory}: {error.strerror}; choose another with --scratch") from None
    if not os.access(directory, os.W_OK | os.X_OK):
        raise LaunchError(f"cannot write to {directory}; choose another with --scratch")
    return os.path.join(os.path.realpath(directory), f"{PREFIX}{os.urandom(6).hex()}-")


def network_file_system(path: str, mounts: str = "/proc/self/mountinfo") -> str | None:
    """Its type, if the path is on one."""
    try:
        device = os.stat(path).st_dev
        with open(mounts, errors="replace") as file:
            lines = [line for line in file if line.split()[2] == f"{os.major(device)}:{os.minor(device)}"]
    except OSError:
        return None
    kinds = (line.partition(" - ")[2].split()[0] for line in lines)
    return next((kind for kind in kinds if kind.startswith(NETWORK_FILE_SYSTEMS + NETWORK_FUSE_SYSTEMS)), None)

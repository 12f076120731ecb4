"""The `gpu=` events: their spelling, what they need of the machine, and where NVIDIA's CUPTI may be."""

import os
import sys

from hpcscope.runtime.failure import LaunchError

# As enum hs_gpu_vendor numbers them.
VENDORS = {"nvidia": 1, "amd": 2, "opencl": 3}
ALIASES = {"cuda": "nvidia", "hip": "amd", "rocm": "amd"}
DESCRIPTIONS = {
    "gpu=nvidia": "CUDA's kernels, copies and calls",
    "gpu=nvidia,pc": "the same, and samples of the GPU's instructions; kernels run one at a time",
    "gpu=amd": "HIP's kernels, copies and calls",
    "gpu=opencl": "OpenCL's kernels, copies and calls",
}
PERIOD_EXPONENTS = range(5, 32)
CUPTI_FOLDERS = ("extras/CUPTI/lib64", "extras/CUPTI/lib", "lib64", "lib")
CUPTI_NAMES = ("libcupti.so.13", "libcupti.so.12")
CUPTI_WHEELS = ("nvidia/cu13/lib", "nvidia/cuda_cupti/lib")


class GpuRequest:
    def __init__(self, vendor: str, samples_instructions: bool = False, period_exponent: int = 0) -> None:
        self.vendor = vendor
        self.samples_instructions = samples_instructions
        self.period_exponent = period_exponent  # 0 leaves the choice to CUPTI

    @property
    def name(self) -> str:
        return f"gpu={self.vendor}{',pc' * self.samples_instructions}"


def _period_exponent(text: str, rate: str) -> int:
    number = int(rate) if rate.isascii() and rate.isdecimal() and len(rate) < 12 else 0
    exponent = number.bit_length() - 1 if number > PERIOD_EXPONENTS[-1] and number.bit_count() == 1 else number
    if exponent not in PERIOD_EXPONENTS:
        raise LaunchError(f"bad period in {text}; write @5 to @31 for a sample every 2^5 to 2^31 cycles, as in pc@12")
    return exponent


def _parse(text: str) -> GpuRequest:
    name, at, rate = text.partition("@")
    vendor, comma, option = name.partition("=")[2].partition(",")
    vendor = ALIASES.get(vendor, vendor)
    if vendor not in VENDORS or (comma and option != "pc"):
        import difflib

        nearest = difflib.get_close_matches(name.lower(), DESCRIPTIONS, n=1, cutoff=0.75)
        hint = f"did you mean {nearest[0]}?" if nearest else f"choose among {' '.join(DESCRIPTIONS)}"
        raise LaunchError(f"unknown event '{name}'; {hint}")
    if comma and vendor != "nvidia":
        raise LaunchError(f"only NVIDIA's instructions can be sampled; leave out ,pc in {text}")
    if at and not comma:
        raise LaunchError(f"{name} takes no rate, since every operation is recorded; leave out the @ in {text}")
    return GpuRequest(vendor, bool(comma), _period_exponent(text, rate) if at else 0)


def parse_requests(texts: list[str]) -> list[GpuRequest]:
    """One for each vendor."""
    requests: dict[str, GpuRequest] = {}
    for request in sorted(map(_parse, texts), key=lambda request: not request.samples_instructions):
        first = requests.setdefault(request.vendor, request)
        if request.samples_instructions and request.period_exponent != first.period_exponent:
            raise LaunchError(f"{request.name} is named twice, with different periods; keep one")
    return list(requests.values())


def _nvidia_objection() -> str | None:
    import ctypes

    try:
        ctypes.CDLL("libcuda.so.1", os.RTLD_LAZY)
    except OSError:
        return "there is no NVIDIA driver (libcuda.so.1)"
    return None


def _amd_objection() -> str | None:
    if os.access("/dev/kfd", os.R_OK | os.W_OK) or os.path.exists("/dev/dxg"):
        return None
    if os.path.exists("/dev/kfd"):
        return "this user has no permission to use /dev/kfd; ask to join its group"
    return "there is no AMD GPU driver (/dev/kfd)"


def _opencl_objection() -> str | None:
    if any(os.environ.get(name) for name in ("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH")):
        return None
    folders = [os.path.join(prefix, "etc/OpenCL/vendors") for prefix in ("/", os.environ.get("CONDA_PREFIX", "/"))]
    if any(os.access(folder, os.R_OK) and os.path.isdir(folder) and os.listdir(folder) for folder in folders):
        return None
    return "no OpenCL driver is listed in /etc/OpenCL/vendors"


def objection(vendor: str) -> str | None:
    """Why this machine can have no work for the back end. The job's other machines may, so it is no error."""
    return {"nvidia": _nvidia_objection, "amd": _amd_objection, "opencl": _opencl_objection}[vendor]()


def _cupti_in(folders: list[str]) -> list[str]:
    paths = (os.path.abspath(os.path.join(folder, name)) for folder in folders for name in CUPTI_NAMES)
    return [path for path in paths if os.path.isfile(path)]


def _installations() -> list[str]:
    folders = os.environ.get("PATH", "").split(":")
    compilers = [os.path.realpath(path) for folder in folders if os.path.isfile(path := os.path.join(folder, "nvcc"))]
    named = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT")]
    return [*filter(None, named), *(os.path.dirname(os.path.dirname(path)) for path in compilers), "/usr/local/cuda"]


def cupti_candidates(named: str | None) -> list[str]:
    """In the order that they are tried, if the program has loaded none. A bare name is the loader's to find."""
    if named is None:
        installed = _cupti_in([os.path.join(root, folder) for root in _installations() for folder in CUPTI_FOLDERS])
        wheels = _cupti_in([os.path.join(root, folder) for root in sys.path if root for folder in CUPTI_WHEELS])
        return [path for path in dict.fromkeys([*installed, *CUPTI_NAMES, *wheels]) if ":" not in path]
    folders = [os.path.join(named, folder) for folder in ("", *CUPTI_FOLDERS)]
    found = [os.path.abspath(named)] if os.path.isfile(named) else _cupti_in(folders)
    if not found or not named:
        raise LaunchError(f"there is no libcupti at '{named}'; give --cupti the library, its folder or CUDA's")
    if ":" in found[0]:
        raise LaunchError(f"{found[0]} has a ':' in its path; give --cupti a link to it from another folder")
    return found

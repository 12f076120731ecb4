"""The libraries that only an extra installs."""

import importlib.util

from hpcscope.errors import HpcscopeError

# By import name, what to give pip. hpcscope is installed from a clone, so `pip install hpcscope[...]` would not do.
REQUIREMENTS = {
    "hatchet": "llnl-hatchet",
    "otf2": "'otf2>=3.1'",
    "pandas": "pandas",
}


def require(module: str, purpose: str) -> None:
    """`purpose` is the subject of a sentence."""
    if importlib.util.find_spec(module) is None:
        raise HpcscopeError(
            f"{purpose} needs {module}, which is not installed; run `pip install {REQUIREMENTS[module]}`"
        )

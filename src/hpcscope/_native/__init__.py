"""What the build makes from C: the shared libraries, and the cffi modules that describe their types."""

import os


def library_path(name: str) -> str:
    return os.path.join(os.path.dirname(os.path.abspath(__file__)), f"{name}.so")

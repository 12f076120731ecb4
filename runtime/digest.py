"""A short name for a list of words. Not cryptographic: hashlib takes too long to import."""

import os


def digest(words: list[str]) -> str:
    number = int.from_bytes(os.fsencode("\0".join(words)), "big")
    return f"{number % (2**64 - 59):016x}"

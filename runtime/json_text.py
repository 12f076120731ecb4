"""Writes the manifest's JSON. The json module imports `re`, which would add a quarter to pyrun's start-up."""


def _escaped(letter: str) -> str:
    if " " <= letter <= "~":
        return f"\\{letter}" if letter in '"\\' else letter
    units = letter.encode("utf-16-be", "surrogatepass").hex()
    return "".join(f"\\u{units[start : start + 4]}" for start in range(0, len(units), 4))


def json_text(value: object, indent: str = "") -> str:
    inner = f"{indent}  "
    if isinstance(value, dict) and value:
        members = (f"{inner}{json_text(key)}: {json_text(member, inner)}" for key, member in value.items())
        return "{\n" + ",\n".join(members) + f"\n{indent}}}"
    if isinstance(value, list):
        return "[" + ", ".join(json_text(member, indent) for member in value) + "]"
    if isinstance(value, str):
        return '"' + "".join(map(_escaped, value)) + '"'
    return "null" if value is None else repr(value).lower()

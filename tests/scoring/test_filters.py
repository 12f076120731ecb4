"""Filter files: their syntax, and that patterns mean what they do to libc."""

import ctypes
import random

import pytest

from hpcscope.errors import HpcscopeError
from hpcscope.runtime.filters import FILES, REGIONS, Filter, Rule, parse_filter, pattern_for, read_filter

CLEAN = r"""# Größen
SCOREP_FILE_NAMES_BEGIN  # after a keyword
  EXCLUDE */vendor/*  INCLUDE */vendor/solver.c
SCOREP_FILE_NAMES_END
SCOREP_REGION_NAMES_BEGIN
  EXCLUDE small_*#no space before this comment
          operator\ new* lambda\#1 größe
  EXCLUDE MANGLED _ZN4Atom* DEMANGLED Cell::*
  INCLUDE small_but_kept
SCOREP_REGION_NAMES_END
"""
RULES = [
    (FILES, True, False, "*/vendor/*", 3),
    (FILES, False, False, "*/vendor/solver.c", 3),
    (REGIONS, True, False, "small_*", 6),
    (REGIONS, True, False, r"operator\ new*", 7),
    (REGIONS, True, False, r"lambda\#1", 7),
    (REGIONS, True, False, "größe", 7),
    (REGIONS, True, True, "_ZN4Atom*", 8),
    (REGIONS, True, False, "Cell::*", 8),
    (REGIONS, False, False, "small_but_kept", 9),
]
SAVED = {
    "clean": CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "tabs": CLEAN.replace("  ", "\t").encode(),
    "pasted from a page": CLEAN.replace("  ", "\u00a0").encode(),
    "no final end": CLEAN.removesuffix("\nSCOREP_REGION_NAMES_END\n").encode(),
    "latin-1 comment": CLEAN.encode().replace("Größen".encode(), "Größen".encode("latin-1")),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them_give_the_same_rules(tmp_path, form):
    (tmp_path / "f").write_bytes(SAVED[form])
    rules = read_filter(tmp_path / "f").rules
    assert [(rule.block, rule.exclude, rule.mangled, rule.pattern, rule.line) for rule in rules] == RULES


@pytest.mark.parametrize(
    ("name", "mangled", "file", "excluded"),
    [
        ("main", None, "/src/main.c", False),
        ("small_a", None, None, True),
        ("small_but_kept", None, "/src/main.c", False),
        ("small_but_kept", None, "/src/vendor/a/b.c", True),
        ("small_a", None, "/src/vendor/solver.c", True),
        ("solve", None, "/src/vendor/solver.c", False),
        ("operator new(unsigned long)", "_Znwm", None, True),
        ("lambda#1", None, None, True),
        ("Atom::pbc()", "_ZN4Atom3pbcEv", None, True),
        ("Atom::pbc()", None, None, False),
        ("_ZN4Atom3pbcEv", None, None, True),
        ("Cell::size()", "_ZN4Cell4sizeEv", None, True),
    ],
)
def test_what_is_excluded(name, mangled, file, excluded):
    assert parse_filter(CLEAN, "f").excludes(name, mangled, file) == excluded


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("# only names\nfoo\n", 2, "'foo' is outside a block"),
        ("SCOREP_REGION_NAMES_END", 1, "outside a block"),
        ("SCOREP_REGION_NAMES_BEGIN\r\n\r\nexclude foo", 3, "'exclude' belongs to no rule"),
        ("SCOREP_REGION_NAMES_BEGIN\nMANGLED foo", 2, "belongs to no rule"),
        ("SCOREP_REGION_NAMES_BEGIN\nEXCLUDE a\nSCOREP_FILE_NAMES_BEGIN", 3, "close that with SCOREP_REGION_NAMES_END"),
        ("SCOREP_FILE_NAMES_BEGIN\nEXCLUDE a\nSCOREP_REGION_NAMES_END", 3, "close that with SCOREP_FILE_NAMES_END"),
        ("SCOREP_FILE_NAMES_BEGIN\nEXCLUDE MANGLED a", 2, "not to files"),
        ("SCOREP_REGION_NAMES_BEGIN\nEXCLUDE a \\\r\n b", 2, "cannot join lines"),
        ("\x7fELF\0\0", 1, "not text"),
    ],
)
def test_an_error_names_its_file_and_line(tmp_path, text, line, words):
    path = tmp_path / "bad.filt"
    path.write_bytes(text.encode())
    with pytest.raises(HpcscopeError) as raised:
        read_filter(path)
    assert str(raised.value).startswith(f"{path}, line {line}: ")
    assert words in str(raised.value)


def test_what_is_no_filter_is_refused_by_name(tmp_path):
    with open(tmp_path / "huge", "wb") as huge:
        huge.truncate(1 << 33)
    for name, words in (("missing", "No such file"), ("", "Is a directory"), ("huge", "larger than 64 MB")):
        with pytest.raises(HpcscopeError, match=f"{tmp_path / name}.*{words}"):
            read_filter(tmp_path / name)


def test_rules_mean_what_fnmatch_makes_of_them_one_by_one():
    fnmatch = ctypes.CDLL(None).fnmatch
    chance = random.Random(1)
    parts = [*"aaabb**?[]!^-\\/. ", "[ab]", "[!a]", "[[:alpha:]]", "\\*", "abab"]
    excluded = 0
    for _ in range(600):
        patterns = ["".join(chance.choices(parts, k=chance.randint(1, 4))) for _ in range(chance.randint(1, 12))]
        rules = [Rule(chance.choice((FILES, REGIONS)), chance.random() < 0.7, False, each) for each in patterns]
        for rule in rules:
            rule.mangled = rule.block == REGIONS and chance.random() < 0.3
        made = Filter(rules)
        for _ in range(20):
            name, mangled, file = ("".join(chance.choices("aaabbb*[]\\/. ", k=chance.randint(1, 5))) for _ in range(3))
            verdicts = {}
            for rule in rules:
                subject = file if rule.block == FILES else mangled if rule.mangled else name
                if fnmatch(rule.pattern.encode(), subject.encode(), 0) == 0:
                    verdicts[rule.block] = rule.exclude
            assert made.excludes(name, mangled, file) == any(verdicts.values()), (rules, name, mangled, file)
            excluded += any(verdicts.values())
    assert 2000 < excluded < 10000


@pytest.mark.parametrize("name", ["f(char*, int[3])", "{lambda()#1}", "a\\", "a\\ b", "INCLUDE", "why?", " x", "ü"])
def test_a_written_pattern_matches_its_name_alone(name):
    made = parse_filter(f"SCOREP_REGION_NAMES_BEGIN EXCLUDE {pattern_for(name)}\n", "f")
    assert len(made.rules) == 1
    assert made.excludes(name)
    assert not any(made.excludes(f"{name[:cut]}Z{name[cut + 1 :]}") for cut in range(len(name) + 1))

"""The manual against the product."""

import os
import re
from collections import Counter

from support import ROOT, TIRC, run, tirc, write


def text_of(*directories):
    suffixes = {".cpp", ".h", ".tir", ".py"}
    paths = [path for name in directories for path in (ROOT / name).rglob("*") if path.suffix in suffixes]
    return "\n".join(path.read_text(errors="replace") for path in paths)


SOURCES = text_of("ir", "schedule", "codegen", "compiler", "tools")
CODES = set(re.findall(r'\b[eE]rror\(\s*"([a-z0-9]+(?:-[a-z0-9]+)*)",', SOURCES)) - {"code"}
ROWS = Counter(re.findall(r"^\| `([a-z0-9-]+)` \|", (ROOT / "docs/diagnostics.md").read_text(), re.MULTILINE))


def test_every_diagnostic_has_one_row():
    assert len(CODES) > 20
    assert " ".join(sorted(code for code in CODES if ROWS[code] != 1)) == ""


def test_no_row_is_stale():
    assert " ".join(sorted(code for code in ROWS if f'"{code}"' not in SOURCES)) == ""


def test_every_diagnostic_is_named_by_a_test():
    named = set(re.findall(r'(?:EXPECT-ERROR: |error\[|")([a-z0-9-]+)(?=[\s\]"])', text_of("tests")))
    assert " ".join(sorted((CODES | set(ROWS)) - named)) == ""


def test_every_option_is_in_the_manual():
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    options = set(re.findall(r"-l ([a-z-]+)", tirc("completion", "fish")))
    assert len(options) > 20
    assert " ".join(sorted(option for option in options if f"--{option}" not in manual)) == ""


def test_the_tutorial_runs_in_an_empty_folder():
    """A block that follows a file's name and a colon is that file, and a `sh` block is run."""
    blocks = re.findall(
        r"(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL
    )
    environment = {**os.environ, "PATH": f"{TIRC.parent}:{os.environ['PATH']}"}
    assert sum(language == "sh" for _, language, _ in blocks) >= 5
    for name, language, text in blocks:
        if name:
            write(name, text)
        elif language == "sh":
            run("bash", "-e", "-c", text, status=int("# refused" in text), env=environment)

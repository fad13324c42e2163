"""The package as pip installs it, outside the checkout. `tools/dev test-wheel` builds the wheel first."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from kernels import DENSE, ROOT

PROGRAM = """
import numpy as np, tirc
print(tirc.__version__, tirc.compile("dense.tir")(np.ones((12, 24), "f4"), np.ones((24, 40), "f4")).sum())
"""


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel():
    (path,) = (ROOT / "dist").glob("tirc-*.whl")
    return path


def git_url():
    """A repository of the files as they stand, committed or not."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        Path("clone", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, Path("clone", name))
    git = ["git", "-C", "clone", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in [["init"], ["add", "."], ["commit", "-m", "Test"]]:
        run(*git, *command)
    return f"git+{Path('clone').resolve().as_uri()}"


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_pip_installs_the_module_and_the_command(origin):
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--no-compile", origin())
    Path("dense.tir").write_text(DENSE)
    version = run("venv/bin/tirc", "--version").split()[1]
    assert run("venv/bin/python", "-I", "-c", PROGRAM) == f"{version} 11520.0\n"
    assert run("venv/bin/tirc", "verify", "dense.tir").startswith("ok")

    (package,) = Path("venv/lib").glob("*/site-packages/tirc")
    assert (package / "py.typed").exists() and "def split(" in (package / "_native.pyi").read_text()
    (module,) = package.glob("_native.*.so")
    assert run("nm", "--dynamic", "--defined-only", "--just-symbols", module).split() == ["PyInit__native"]
    for binary in [module, "venv/bin/tirc"]:
        needed = re.findall(r"NEEDED.*\[(?:lib)?([\w+-]+)\.so", run("readelf", "--dynamic", binary))
        assert set(needed) <= {"c", "m", "z", "zstd", "stdc++", "gcc_s", "ld-linux-x86-64"}

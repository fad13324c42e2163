"""What a user builds on: objects and headers, the installed package, and the archives."""

import ctypes
import shutil
import tarfile
from pathlib import Path

import numpy as np
from support import BUILD, MATMUL, PACKING, ROOT, operands, run, tirc, write


def test_a_c_program_links_a_built_object():
    tirc("build", ROOT / "examples/matmul.tir", "-o", "matmul.o")
    run(
        "cc",
        "-O2",
        "-Wall",
        "-Werror",
        "-I.",
        ROOT / "examples/c/main.c",
        "matmul.o",
        "-lgomp",
        "-o",
        "matmul",
    )
    assert "is right" in run("./matmul").stdout
    assert "LLVM" not in run("ldd", "matmul").stdout


def test_a_shared_library_has_the_packing_function():
    tirc("build", write("my-dense.tir", MATMUL + PACKING), "--const", "B", "-o", "dense.so")
    assert "int my_dense_pack_B(" in Path("dense.h").read_text()
    library = ctypes.CDLL(str(Path("dense.so").resolve()))
    a, b = operands()
    packed, c = np.empty((5, 9, 4), "float32"), np.empty((12, 20), "float32")
    assert library.my_dense_pack_B(b.ctypes, packed.ctypes) == 0
    assert library.my_dense(a.ctypes, packed.ctypes, c.ctypes) == 0
    np.testing.assert_array_equal(c, a @ b)


def test_an_outside_project_uses_the_installed_package():
    run("cmake", "--install", BUILD, "--prefix", "prefix")
    shutil.copytree(ROOT / "tests/package", "project")
    run(
        "cmake",
        "-S",
        "project",
        "-B",
        "out",
        "-G",
        "Ninja",
        f"-DCMAKE_PREFIX_PATH={Path('prefix').resolve()}",
    )
    run("cmake", "--build", "out")
    output = run("out/outside", "project/scale.tir").stdout
    assert "triple(7) = 21" in output
    assert "sch.split(" in output
    assert "all 64 output values agree" in output


def test_cpack_makes_a_deb_and_a_tarball():
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", ".")
    (deb,) = Path().glob("*.deb")
    assert "./usr/bin/tirc" in run("dpkg-deb", "--contents", deb).stdout
    (tarball,) = Path().glob("*.tar.gz")
    with tarfile.open(tarball) as archive:
        assert any(name.endswith("/tirc-config.cmake") for name in archive.getnames())

"""Counts the packets that each kernel here executes on hexagon-v66: auto-scheduled by tirc, as C loops under
Clang, and hand-scheduled in Halide. All run under one driver, and every output is checked against NumPy.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import halide_hvx
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

HERE = Path(__file__).parent
ARRAY_BYTES = 1 << 17
CLANG = ["clang-22", "--target=hexagon-unknown-linux-musl", "-mv66", "-G0", "-ffreestanding", "-fno-pic"]
CLANG += ["-O3", "-mhvx", "-fvectorize"]

Array = NDArray[Any]


def saturate(values: Array) -> Array:
    return np.asarray(values.clip(0, 255), np.uint8)


def windows(image: Array) -> Array:
    return sliding_window_view(np.pad(image, [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1))


def gaussian(image: Array) -> Array:
    taps = np.outer([1, 2, 1], [1, 2, 1])
    return saturate((np.einsum("hwrs,rs->hw", sliding_window_view(image, (3, 3)), taps) + 8) >> 4)


@dataclass
class Kernel:
    inputs: list[tuple[tuple[int, ...], str]]
    reference: Callable[..., Array]
    constant: str = ""


KERNELS = {
    "add_u8": Kernel([((64, 1024), "uint8")] * 2, lambda a, b: saturate((b * 91 + a * 77 + 64) >> 7)),
    "conv3x3_u8": Kernel(
        [((16, 16, 64), "uint8"), ((3, 3, 64, 64), "int8")],
        lambda x, w: saturate((np.einsum("hwcrs,rscf->hwf", windows(x), w) + 2048) >> 12),
        "W",
    ),
    "depthwise_u8": Kernel(
        [((28, 28, 128), "uint8"), ((3, 3, 128), "int8")],
        lambda x, w: saturate((np.einsum("hwcrs,rsc->hwc", windows(x), w) + 128) >> 8),
    ),
    "gaussian_u8": Kernel([((66, 642), "uint8")], gaussian),
    "matmul_u8": Kernel([((128, 128), "uint8")] * 2, lambda a, b: (a @ b).astype(np.int32), "B"),
}


class Contest:
    """One kernel's arrays, and the ways to run it."""

    def __init__(self, name: str, directory: Path) -> None:
        self.name, self.directory = name, directory
        random = np.random.default_rng(0)
        self.inputs = [random.integers(256, size=shape).astype(kind) for shape, kind in KERNELS[name].inputs]
        self.output = KERNELS[name].reference(*(array.astype(np.int64) for array in self.inputs))
        self.arguments = ["first", "second"][: len(self.inputs)] + ["output"]

    def count(self, code: Path, call: str, declarations: str = "", preparation: str = "") -> int:
        glue, program = self.directory / "glue.c", self.directory / "program"
        glue.write_text(
            f'#include "driver.c"\n{declarations}\nvoid prepare(const void* second) {{ {preparation}; }}\n'
            f"void run(const void* first, const void* second, void* output) {{ {call}; }}\n"
        )
        subprocess.run([*CLANG, "-I", HERE, "-c", glue, "-o", glue.with_suffix(".o")], check=True)
        subprocess.run(
            ["ld.lld-22", "--gc-sections", glue.with_suffix(".o"), code, "-o", program], check=True
        )
        given = self.directory / "inputs"
        given.write_bytes(b"".join(array.tobytes().ljust(ARRAY_BYTES, b"\0") for array in self.inputs))
        with given.open("rb") as stream:
            written = subprocess.run(["qemu-hexagon", program], stdin=stream, capture_output=True, check=True)
        if written.stdout[4 : 4 + self.output.nbytes] != self.output.tobytes():
            raise SystemExit(f"error: {code.name} gives wrong values for {self.name}")
        return int.from_bytes(written.stdout[:4], "little")

    def tirc(self, command: Path, constant: str = "") -> int:
        code = self.directory / "tirc.o"
        options = ["--target", "hexagon-v66", "--name", "kernel", "-o", str(code)]
        options += ["--const", constant] if constant else []
        subprocess.run([command, "build", HERE / f"{self.name}.tir", *options], check=True)
        header = '#include "tirc.h"\n'
        if not constant:
            return self.count(code, f"kernel({', '.join(self.arguments)})", header)
        packed = f"{header}_Alignas(128) char bytes[kBytes]; void* packed = bytes;"
        return self.count(
            code, "kernel(first, packed, output)", packed, f"kernel_pack_{constant}(second, packed)"
        )

    def clang(self) -> int:
        code = self.directory / "clang.o"
        subprocess.run([*CLANG, "-c", HERE / "loops.c", "-o", code], check=True)
        declaration = f"void {self.name}({', '.join('const void*' for _ in self.arguments)});"
        return self.count(code, f"{self.name}({', '.join(self.arguments)})", declaration)

    def halide(self) -> int:
        declarations = (
            f'#include "halide_runtime.c"\nint kernel({", ".join("Buffer*" for _ in self.arguments)});'
        )
        call = f"kernel({', '.join(f'&(Buffer){{.host = {name}}}' for name in self.arguments)})"
        objects = halide_hvx.objects(self.name, self.inputs, self.output, self.directory / "halide.o")
        return min(self.count(code, call, declarations) for code in objects)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=list(KERNELS), help="by default, all")
    parser.add_argument("--tirc", type=Path, default=HERE.parents[1] / "build/bin/tirc")
    options = parser.parse_args()
    if unknown := set(options.kernels) - set(KERNELS):
        parser.error(f"no kernel is called {min(unknown)}; there are {', '.join(KERNELS)}")
    print("| Kernel | tirc | With `--const` | Clang | Halide | Clang / tirc | Halide / tirc |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    ratios = []
    for name in options.kernels:
        with tempfile.TemporaryDirectory() as directory:
            contest = Contest(name, Path(directory))
            ours, clang, halide = contest.tirc(options.tirc), contest.clang(), contest.halide()
            constant = KERNELS[name].constant
            packed = f"{contest.tirc(options.tirc, constant):,}" if constant else ""
        ratios.append((clang / ours, halide / ours))
        counts = f"{ours:,} | {packed} | {clang:,} | {halide:,}"
        print(f"| `{name}` | {counts} | {clang / ours:.2f} | {halide / ours:.2f} |", flush=True)
    means = " | ".join(f"{geometric_mean(column):.2f}" for column in zip(*ratios, strict=True))
    print(f"| Geometric mean | | | | | {means} |")


if __name__ == "__main__":
    main()

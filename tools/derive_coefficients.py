#!/usr/bin/env python3
"""Derives the polynomials and constants of the vector maths, and prints codegen/maths/coefficients.h.

    tools/derive_coefficients.py | clang-format-22 --assume-filename=codegen/x.h > codegen/maths/coefficients.h

Needs mpmath and NumPy. Each polynomial is the one of lowest degree whose error, as a share of the whole function's
value, is within a budget; Remez's exchange algorithm finds it.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp
import numpy as np

mp.mp.prec = 200
DIGITS = {"float32": 24, "float64": 53}
GRID_POINTS = 200
# From here on, erf rounds to 1 in float32.
ERF_LIMIT = 3.95


@dataclass
class Fit:
    """P(t) approximates `wanted` on [low, high]; an error in P reaches the result times `weight`."""

    name: str
    doc: str
    low: float
    high: float
    wanted: Callable
    weight: Callable
    # For each type that uses the polynomial, in units of its last digit's half.
    budgets: dict[str, float]


def rounded(value, digits):
    with mp.workprec(digits):
        return +value


def alternating_peaks(errors, count):
    """The positions of the largest error in each run of one sign, thinned from the ends to `count`."""
    peaks: list[int] = []
    for position, error in enumerate(errors):
        if not peaks or (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(position)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = position
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def errors_of(coefficients, samples):
    return [weight * (mp.polyval(coefficients[::-1], t) - wanted) for t, wanted, weight in samples]


def remez(samples, terms):
    """The minimax polynomial over samples of (t, wanted, weight), lowest power first."""
    peaks = [round((len(samples) - 1) * (i + 0.3) / (terms + 0.7)) for i in range(terms + 1)]
    for _ in range(25):
        chosen = [samples[peak] for peak in peaks]
        rows = [
            [t**k for k in range(terms)] + [(-1) ** i / weight] for i, (t, _, weight) in enumerate(chosen)
        ]
        coefficients = list(mp.lu_solve(rows, [wanted for _, wanted, _ in chosen]))[:terms]
        previous, peaks = peaks, alternating_peaks(errors_of(coefficients, samples), terms + 1)
        if peaks == previous or len(peaks) <= terms:
            break
    return coefficients


def worst_error(coefficients, samples):
    return max(map(abs, errors_of(coefficients, samples)))


def representable(exact, samples, digits):
    """Rounds the coefficients, fitting the later ones again where that makes up for rounding the first."""
    plain = [rounded(coefficient, digits) for coefficient in exact]
    if len(exact) == 1 or worst_error(plain, samples) < 1.2 * worst_error(exact, samples):
        return plain
    rest = [(t, (wanted - plain[0]) / t, weight * abs(t)) for t, wanted, weight in samples]
    refitted = [plain[0], *representable(remez(rest, len(exact) - 1), rest, digits)]
    return min(plain, refitted, key=lambda coefficients: worst_error(coefficients, samples))


def derive(fit, dtype):
    middle, radius = mp.mpf(fit.high + fit.low) / 2, mp.mpf(fit.high - fit.low) / 2
    grid = [middle - radius * mp.cospi((i + 0.5) / GRID_POINTS) for i in range(GRID_POINTS)]
    samples = [(t, fit.wanted(t), abs(fit.weight(t))) for t in grid]
    unit = mp.ldexp(1, -DIGITS[dtype])
    candidates = (remez(samples, terms) for terms in range(2, 40))
    exact = next(c for c in candidates if worst_error(c, samples) <= fit.budgets[dtype] * unit)
    coefficients = representable(exact, samples, DIGITS[dtype])
    return coefficients, worst_error(coefficients, samples) / unit


def odd_series(name, doc, function, limit, **budgets):
    """function(x) = x + x z P(z), where z = x^2 and |x| <= limit."""
    return Fit(
        name,
        f"{doc}(x) = x + x z P(z) with z = x^2, for |x| <= {float(limit):.3g}.",
        0,
        limit**2,
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        budgets,
    )


def exponential(name, **budgets):
    limit = mp.ln2 / 2 * 1.001
    doc = "exp(r) = 1 + r P(r), for |r| <= ln(2) / 2."
    return Fit(name, doc, -limit, limit, lambda r: mp.expm1(r) / r, lambda r: r / mp.exp(r), budgets)


def derive_erf(odd_terms=4, rest_terms=8):
    """P and Q of erf(a) = y / (y + Q(a)) with y = a + a z P(z), by Lawson's reweighted least squares."""
    a = ERF_LIMIT / 2 * (1 - np.cos(np.pi * (np.arange(GRID_POINTS) + 0.5) / GRID_POINTS))
    erf, erfc = np.vectorize(math.erf)(a), np.vectorize(math.erfc)(a)
    # The result must be exactly 1 at the limit, so Q is held to 0 there.
    erf[-1], erfc[-1] = 1, 0
    first = float(np.float32(math.sqrt(math.pi) / 2))
    odd_powers, powers = (
        a[:, None] ** (3 + 2 * np.arange(odd_terms)),
        a[:, None] ** (1 + np.arange(rest_terms)),
    )
    # y erfc = Q erf is linear in the coefficients.
    matrix, target = np.hstack([odd_powers * erfc[:, None], -powers * erf[:, None]]), first * erf - a * erfc
    denominator, emphasis = np.exp(1.5 * a), np.ones_like(a)
    for attempt in range(60):
        weight = np.sqrt(emphasis) / (denominator * erf)
        weight[-1] = 100 * np.sqrt(emphasis.max()) / denominator[-1]
        scale = np.linalg.norm(matrix * weight[:, None], axis=0)
        solution = np.linalg.lstsq(matrix * weight[:, None] / scale, target * weight, rcond=None)[0] / scale
        y = a + odd_powers @ solution[:odd_terms]
        denominator = np.abs(y + first + powers @ solution[odd_terms:])
        if attempt > 5:
            emphasis *= np.abs(y / denominator / erf - 1)
            emphasis /= emphasis.sum()
    return np.float32(solution[:odd_terms]), np.array([first, *solution[odd_terms:]], np.float32)


FITS = [
    exponential("ShortExp", float32=1.7, float64=0.5),
    exponential("Exp", float32=0.2, float64=0.2),
    odd_series("Tanh", "tanh", mp.tanh, mp.ln2 / 4 * 1.001, float32=1.1, float64=0.5),
    odd_series("Sinh", "sinh", mp.sinh, mp.mpf(1), float32=0.6, float64=0.6),
    odd_series("Sin", "sin", mp.sin, mp.pi / 4 * 1.02, float32=0.2, float64=0.2),
    odd_series("Asin", "asin", mp.asin, mp.mpf(0.5), float32=0.2, float64=0.2),
    odd_series("Atan", "atan", mp.atan, mp.mpf(1), float32=0.3, float64=0.3),
    odd_series("Atanh", "atanh", mp.atanh, mp.mpf(0.2), float64=0.3),
    Fit(
        "Cos",
        "cos(x) = 1 + z P(z) with z = x^2, for |x| <= 0.801.",
        0,
        (mp.pi / 4 * 1.02) ** 2,
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(mp.sqrt(z)),
        {"float32": 0.2, "float64": 0.2},
    ),
    Fit(
        "Log",
        "log(1 + f) = f + f^2 P(f), for f in [-0.25, 0.5].",
        -0.25,
        0.5,
        lambda f: (mp.log1p(f) - f) / f**2,
        lambda f: f**2 / mp.log1p(f),
        {"float32": 0.8},
    ),
    Fit(
        "AtanhTail",
        "atanh(x) = x + x z / 3 + x z^2 P(z) with z = x^2, to 64 digits, for |x| <= 0.2.",
        0,
        0.04,
        lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
        lambda z: z**2,
        {"float64": 2**-12},
    ),
    Fit(
        "SmallErf",
        "erf(x) = x + x P(z) with z = x^2, for |x| <= 1.",
        0,
        1,
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        {"float64": 0.5},
    ),
    Fit(
        "LargeErf",
        "erf(1 + t) = 1 - exp(P(t)), for t in [0, 5].",
        0,
        5,
        lambda t: mp.log(mp.erfc(1 + t)),
        lambda t: mp.erfc(1 + t),
        {"float64": 0.5},
    ),
]


def parts(value, widths):
    """Numbers of the given digits that add up to the value. A short one's multiples are exact."""
    result: list[mp.mpf] = []
    for width in widths:
        result.append(rounded(value - sum(result), width))
    return result


SUMS = [
    ("Ln2", "ln(2)", mp.ln2, [15, 24], [41, 53]),
    ("Log10Of2", "log10(2)", mp.log10(2), [15, 24], [41, 53]),
    ("HalfPi", "pi / 2, for a fused multiply-add", mp.pi / 2, [24, 24, 24], [53, 53, 53]),
    ("ShortHalfPi", "pi / 2, for a separate multiply", mp.pi / 2, [12, 12, 12, 24], [33, 33, 33, 53]),
]


def print_table(name, doc, by_type):
    print(f"/// {doc}")
    lists = [", ".join(re.sub(r"\.?0*p", "p", float(c).hex()) for c in by_type.get(t, [])) for t in DIGITS]
    print(f"inline const Coefficients k{name}{{{{{lists[0]}}}, {{{lists[1]}}}}};\n")


def main():
    print(
        "#pragma once\n\n// Written by tools/derive_coefficients.py. Errors are in halves of a last digit.\n"
    )
    print('#include <cstdint>\n\n#include "tirc/codegen/maths/polynomial.h"\n\nnamespace tirc::maths {\n')
    for fit in FITS:
        derived = {dtype: derive(fit, dtype) for dtype in fit.budgets}
        errors = ", ".join(f"{float(error):.2g}" for _, error in derived.values())
        print_table(fit.name, f"{fit.doc} Error: {errors}.", {t: c for t, (c, _) in derived.items()})
    odd, rest = derive_erf()
    print_table("ErfOdd", "P of erf(a) = y / (y + Q(a)) with y = a + a z P(z) and z = a^2.", {"float32": odd})
    print_table("ErfRest", "Q of the same, for a in [0, kErfLimit].", {"float32": rest})
    print(f"inline constexpr double kErfLimit = {ERF_LIMIT};\n")
    for name, doc, value, *widths in SUMS:
        print_table(
            name, f"Parts of {doc}.", {t: parts(value, w) for t, w in zip(DIGITS, widths, strict=False)}
        )
    with mp.workprec(1300):
        fraction = int(mp.ldexp(2 / mp.pi, 1216))
    words = ", ".join(f"0x{fraction >> 64 * i & (2**64 - 1):016x}" for i in range(22))
    print("/// 2 / pi * 2^1216, lowest word first.")
    print(f"inline constexpr uint64_t kTwoOverPi[] = {{{words}}};")
    print(
        f"/// pi / 2 * 2^63\ninline constexpr uint64_t kFixedHalfPi = 0x{int(mp.nint(mp.ldexp(mp.pi, 62))):x};"
    )
    print("\n}  // namespace tirc::maths")


if __name__ == "__main__":
    main()

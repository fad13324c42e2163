"""The benchmark's table and chart."""

import statistics
from dataclasses import dataclass

PEERS = ("TVM", "ORT", "PyTorch", "NumPy", "Halide")
# One lopsided kernel must not carry a mean.
RATIO_CAP = 10.0


@dataclass
class Row:
    name: str
    times: dict[str, float]
    compile_ms: float
    tuning_s: float | None
    roofline_us: float = 0

    def ratio(self, peer: str, ours: str = "tirc") -> float | None:
        return self.times[peer] / self.times[ours] if peer in self.times and ours in self.times else None

    def against_fastest(self) -> float | None:
        return min((ratio for peer in PEERS if (ratio := self.ratio(peer))), default=None)


def cell(value: float | None, form: str) -> str:
    return "–" if value is None else form.format(value)


def mean_line(label: str, ratios: list[float | None]) -> str:
    known = [min(ratio, RATIO_CAP) for ratio in ratios if ratio is not None]
    if not known:
        return ""
    return f"| {label} | {statistics.geometric_mean(known):.2f}× | {min(known):.2f}× | {len(known)} |\n"


def table(rows: list[Row], contestants: list[str]) -> str:
    shown = [name for name in contestants if any(name in row.times for row in rows)]
    columns = [*shown, "Against fastest", "Of roofline", "Compile, ms", "TVM tuning, s"]
    text = f"| Kernel | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}\n"
    for row in rows:
        cells = [
            cell(row.times.get(name), "{:,.1f}" if row.times["tirc"] < 20 else "{:,.0f}") for name in shown
        ]
        cells += [cell(row.against_fastest(), "{:.2f}×"), f"{row.roofline_us / row.times['tirc']:.0%}"]
        cells += [f"{row.compile_ms:.0f}", cell(row.tuning_s, "{:.0f}")]
        text += f"| {row.name} | {' | '.join(cells)} |\n"
    text += "\n| tirc against | Geometric mean | Worst | Kernels |\n|---|--:|--:|--:|\n"
    text += "".join(mean_line(peer, [row.ratio(peer) for row in rows]) for peer in PEERS)
    text += mean_line("the fastest peer of each kernel", [row.against_fastest() for row in rows])
    return text + mean_line(
        "ORT, both with constant weights", [row.ratio("ORT const", "tirc const") for row in rows]
    )


def chart(rows: list[Row]) -> str:
    """A bar for each kernel: how many times faster tirc is than its fastest peer."""
    bars = [(row.name, ratio) for row in rows if (ratio := row.against_fastest())]
    left, top, step = 170, 34, 20
    scale, height = 420 / max(1.0, *(ratio for _, ratio in bars)), top + step * len(bars) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="660" height="{height}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="20" font-weight="bold">Speed of tirc over the fastest peer (the line is 1×)</text>',
    ]
    for index, (name, ratio) in enumerate(bars):
        y, width = top + index * step, ratio * scale
        parts.append(f'<text x="{left - 8}" y="{y + 12}" text-anchor="end">{name}</text>')
        parts.append(f'<rect x="{left}" y="{y}" width="{width:.0f}" height="15" fill="#3b7dbf"/>')
        parts.append(f'<text x="{left + max(width, scale) + 5:.0f}" y="{y + 12}">{ratio:.2f}×</text>')
    parts.append(f'<path d="M{left + scale:.0f} {top - 4}V{height - 8}" stroke="#222"/></svg>\n')
    return "\n".join(parts)

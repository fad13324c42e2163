#include <llvm/ADT/StringExtras.h>

#include <cmath>
#include <numeric>

#include "tirc/compiler/explain/explanation.h"
#include "tirc/compiler/io/markup.h"

namespace tirc {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --ink: #1c2330; --soft: #5c677a; --line: #d5dae3; --panel: #f4f6f9; --accent: #1f62c9;
  --added: #dcf5e1; --removed: #fde3e1; --warning: #b3400e; }
@media (prefers-color-scheme: dark) { :root { --ink: #e2e6ee; --soft: #9aa5b8; --line: #394252; --panel: #1d222b;
  --accent: #79aefc; --added: #173a22; --removed: #46201f; --warning: #ff9c6b; } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); max-width: 64rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; margin-bottom: 0; overflow-wrap: anywhere; }
h2 { font-size: 1.1rem; margin-top: 2rem; border-bottom: 1px solid var(--line); }
code, pre { font: 12.5px/1.45 ui-monospace, monospace; }
code { overflow-wrap: anywhere; }
pre { background: var(--panel); padding: .6rem; overflow: auto; max-height: 34rem; border-radius: 4px; }
ins, del { display: inline-block; min-width: 100%; text-decoration: none; }
ins { background: var(--added); } del { background: var(--removed); }
th, td { text-align: left; padding: .15rem 1.5rem .15rem 0; }
summary { cursor: pointer; } figure { margin: 1rem 0; }
.soft { color: var(--soft); } .warning { color: var(--warning); }
svg { max-width: 100%; height: auto; } svg text { fill: var(--soft); font-size: 12px; }
.grid { stroke: var(--line); } .roof { stroke: var(--ink); stroke-width: 2; fill: none; } .mark { fill: var(--accent); }
.order { stroke: #10151d; stroke-opacity: .6; fill: none; }
)";

std::string section(std::string_view title, const std::string& body) {
  return body.empty() ? "" : fmt::format("<h2>{}</h2>\n{}\n", title, body);
}

std::string list(const std::vector<std::string>& lines) {
  std::string items;
  for (const std::string& line : lines) items += fmt::format("<li>{}</li>\n", escapeMarkup(line));
  return items.empty() ? "" : "<ul>" + items + "</ul>";
}

std::string stepList(const std::vector<StepChange>& steps) {
  std::string items;
  for (const auto& [step, diff] : steps) {
    std::string lines;
    for (const llvm::StringRef line : llvm::split(llvm::StringRef(diff).rtrim('\n'), '\n')) {
      lines += fmt::format("<{0}>{1}</{0}>\n",
                           line.starts_with("+")   ? "ins"
                           : line.starts_with("-") ? "del"
                                                   : "span",
                           escapeMarkup(line));
    }
    items +=
        diff.empty()
            ? fmt::format("<li class=\"soft\"><code>{}</code></li>\n", escapeMarkup(step))
            : fmt::format("<li><details><summary><code>{}</code></summary><pre>{}</pre></details></li>\n",
                          escapeMarkup(step), lines);
  }
  return items.empty() ? "<p>No step was applied.</p>"
                       : "<p class=\"soft\">Open a step to see what it changes.</p><ol>" + items + "</ol>";
}

std::string loopTable(const std::vector<LoopRemark>& loops) {
  std::string rows;
  for (const LoopRemark& loop : loops) {
    rows +=
        fmt::format("<tr><td><code>{}</code></td><td class=\"{}\">{}</td></tr>\n", escapeMarkup(loop.loop),
                    loop.reason.empty() ? "" : "warning", escapeMarkup(verdictOn(loop)));
  }
  return rows.empty() ? "<p>The schedule vectorizes no loop. LLVM may still vectorize innermost loops.</p>"
                      : "<table>" + rows + "</table>";
}

std::string scratchTable(const Explanation& explanation) {
  const Machine& machine = explanation.machine;
  std::string rows;
  for (const ScratchUse& use : explanation.scratch) {
    rows += fmt::format("<tr><td><code>{}</code></td><td>{}</td><td>{}</td><td>{}</td></tr>\n",
                        escapeMarkup(use.buffer), bytesText(use.bytes), use.place, use.fitsIn);
  }
  if (rows.empty()) return "<p>The kernel needs none.</p>";
  return fmt::format(
      "<table><tr><th>Buffer</th><th>Size</th><th>Place</th><th>Fits in</th></tr>{}</table><p "
      "class=\"soft\">L1 holds {}, L2 {} and L3 {}.</p>",
      rows, bytesText(machine.l1Bytes), bytesText(machine.l2Bytes), bytesText(machine.l3Bytes));
}

std::string assemblyListings(const std::vector<InnerLoop>& loops) {
  std::string html;
  for (const InnerLoop& loop : loops) {
    html += fmt::format(
        "<details{}><summary>At depth {}: {} instructions, {} spills or "
        "reloads</summary><pre>{}</pre></details>\n",
        html.empty() ? " open" : "", loop.depth, loop.instructions, loop.spills, escapeMarkup(loop.text));
  }
  return html;
}

/// Maps whole powers of ten around some values onto a range of pixels.
struct LogAxis {
  LogAxis(double least, double greatest, double start, double end)
      : low(static_cast<int>(std::floor(std::log10(least)))),
        high(static_cast<int>(std::floor(std::log10(greatest))) + 1),
        start(start),
        end(end) {}

  double at(double value) const { return start + (end - start) * (std::log10(value) - low) / (high - low); }

  int low;
  int high;
  double start;
  double end;
};

std::string rooflineChart(const Roofline& roofline) {
  std::string facts = fmt::format(
      "<p class=\"soft\">{:.0f} operations on {} of parameters. The roofs are {:.3g} {} of 32-bit "
      "multiply-adds and {:.3g} {} of loads.</p>",
      roofline.operations, bytesText(static_cast<int64_t>(roofline.bytes)), roofline.peakOperations,
      roofline.operationsUnit, roofline.peakBytes, roofline.bytesUnit);
  if (roofline.operations == 0) return facts;
  const double ridge = roofline.peakOperations / roofline.peakBytes;
  const double height = roofline.timing ? roofline.achieved() : roofline.roof();
  const LogAxis x(std::min(ridge, roofline.intensity()) / 4, std::max(ridge, roofline.intensity()) * 2, 70,
                  620);
  const double left = std::pow(10.0, x.low);
  const LogAxis y(std::min(height, left * roofline.peakBytes), std::max(height, roofline.peakOperations), 250,
                  15);
  std::string svg =
      R"(<svg width="640" height="295" viewBox="0 0 640 295" role="img" aria-label="Roofline">)";
  for (int power = x.low; power <= x.high; ++power) {
    const double value = std::pow(10.0, power);
    svg += fmt::format(
        R"(<path class="grid" d="M{0:.1f} 15V250"/><text x="{0:.1f}" y="266" text-anchor="middle">{1:g}</text>)",
        x.at(value), value);
  }
  for (int power = y.low; power <= y.high; ++power) {
    const double value = std::pow(10.0, power);
    svg += fmt::format(
        R"(<path class="grid" d="M70 {0:.1f}H620"/><text x="64" y="{0:.1f}" dy="4" text-anchor="end">{1:g}</text>)",
        y.at(value), value);
  }
  svg += fmt::format(
      R"svg(<text x="345" y="288" text-anchor="middle">operations per byte</text><text transform="translate(14 132) rotate(-90)" text-anchor="middle">{}</text>)svg",
      roofline.operationsUnit);
  svg += fmt::format(R"(<path class="roof" d="M70 {:.1f}L{:.1f} {:.1f}H620"/>)",
                     y.at(left * roofline.peakBytes), x.at(ridge), y.at(roofline.peakOperations));
  svg += fmt::format(
      R"(<circle class="mark" cx="{0:.1f}" cy="{1:.1f}" r="6"/><text x="{0:.1f}" y="{1:.1f}" dy="22" text-anchor="middle">{2}</text></svg>)",
      x.at(roofline.intensity()), y.at(height), roofline.timing ? "this kernel" : "its limit");
  return svg + facts;
}

/// Cells are shaded from the lowest address to the highest, and a line joins them in that order.
std::string orderDiagram(const LayoutPicture& picture, const std::vector<int>& order,
                         std::string_view caption) {
  const int cell = std::clamp(460 / picture.columns, 4, 16);
  std::string cells;
  std::string path;
  for (size_t rank = 0; rank < order.size(); ++rank) {
    const int x = order[rank] % picture.columns * cell;
    const int y = order[rank] / picture.columns * cell + 20;
    cells += fmt::format(R"svg(<rect x="{0}" y="{1}" width="{2}" height="{2}" fill="hsl({3} 70% 74%)"/>)svg",
                         x, y, cell, 45 + 220 * rank / order.size());
    path += fmt::format("{}{} {}", rank == 0 ? 'M' : 'L', x + cell / 2, y + cell / 2);
  }
  return fmt::format(
      R"(<svg width="{0}" height="{1}" viewBox="0 0 {0} {1}" role="img" aria-label="{2}"><text y="13">{2}</text><g shape-rendering="crispEdges">{3}</g><path class="order" stroke-width="{4}" d="{5}"/></svg>)",
      std::max(picture.columns * cell, 50) + 16, picture.rows * cell + 24, caption, cells, cell / 16.0, path);
}

std::string layoutFigures(const std::vector<LayoutPicture>& pictures) {
  std::string html;
  for (const LayoutPicture& picture : pictures) {
    std::vector<int> rowMajor(picture.order.size());
    std::iota(rowMajor.begin(), rowMajor.end(), 0);
    const std::string down = picture.rowAxis.empty() ? ""
                                                     : fmt::format(" and {} of {} down", picture.rows,
                                                                   escapeMarkup(picture.rowAxis));
    html += fmt::format(
        "<figure><figcaption><code>{}: {}</code><br><span class=\"soft\">The order in memory, from yellow to "
        "violet, of the first {} of {} across{}.</span></figcaption>\n{}{}</figure>\n",
        escapeMarkup(picture.buffer), escapeMarkup(picture.map), picture.columns,
        escapeMarkup(picture.columnAxis), down, orderDiagram(picture, rowMajor, "before"),
        orderDiagram(picture, picture.order, "after"));
  }
  return html;
}

}  // namespace

std::string reportPage(const Explanation& explanation) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title><style>{1}</style></head>
<body><h1>{0}</h1><p class="soft">For {2}, threads: {3}</p><p>{4}.</p>
)",
                     escapeMarkup(explanation.title), kStyle, escapeMarkup(explanation.target),
                     explanation.machine.threads, escapeMarkup(explanation.roofline.summary())) +
         list(explanation.notes) + section("Roofline", rooflineChart(explanation.roofline)) +
         section("The auto-scheduler's choices", list(explanation.reasons)) +
         section("Vector loops", loopTable(explanation.loops)) +
         section("Scratch memory", scratchTable(explanation)) +
         section("Layouts", layoutFigures(explanation.layouts)) +
         section("Inner loops", assemblyListings(explanation.innerLoops)) +
         section("Schedule", stepList(explanation.steps)) +
         section("Scheduled program", "<pre>" + escapeMarkup(explanation.scheduled) + "</pre>") +
         "</body></html>\n";
}

}  // namespace tirc

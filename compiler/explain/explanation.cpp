#include "tirc/compiler/explain/explanation.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

#include "tirc/compiler/build.h"
#include "tirc/compiler/io/diff.h"
#include "tirc/compiler/run/relayout.h"
#include "tirc/compiler/run/seeded.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/primitives/transform_layout.h"

namespace tirc {
namespace {

constexpr size_t kInnerLoopsShown = 3;

/// The two axes to draw, in order: those that the map takes apart, and then the innermost.
std::vector<size_t> axesToDraw(const IndexMap& map, const Buffer& buffer) {
  std::vector<size_t> axes(map.inputs.size());
  std::iota(axes.begin(), axes.end(), 0);
  const auto interest = [&](size_t axis) {
    const bool isWhole =
        llvm::any_of(map.outputs, [&](const Expr& output) { return output.same(map.inputs[axis]); });
    return std::tuple(!buffer->shape[axis].is(1), !isWhole, axis);
  };
  llvm::sort(axes, [&](size_t a, size_t b) { return interest(a) > interest(b); });
  axes.resize(std::min<size_t>(axes.size(), 2));
  llvm::sort(axes);
  return axes;
}

/// Enough of an axis to show two of its tiles.
int windowOn(const IndexMap& map, size_t axis, const Expr& extent, int64_t limit) {
  int64_t window = 16;
  for (const Expr& output : map.outputs) {
    walk(output, [&](const Expr& node) {
      if (node.op() == Op::FloorDiv && uses(node, map.inputs[axis]))
        window = std::max(window, 2 * std::min(limit, node[1].constant().value_or(0)));
    });
  }
  return static_cast<int>(std::max<int64_t>(1, std::min({window, limit, extent.constant().value_or(limit)})));
}

LayoutPicture pictureOf(const IndexMap& map, const Buffer& buffer, const SizeValues& sizes) {
  const std::vector<size_t> axes = axesToDraw(map, buffer);
  const bool hasRows = axes.size() == 2;
  LayoutPicture picture{
      buffer->name,
      fmt::format("({}) → ({})", toText(std::vector<Expr>(map.inputs.begin(), map.inputs.end())),
                  toText(map.outputs)),
      hasRows ? map.inputs[axes[0]].name() : "",
      map.inputs[axes.back()].name(),
      hasRows ? windowOn(map, axes[0], buffer->shape[axes[0]], 32) : 1,
      windowOn(map, axes.back(), buffer->shape[axes.back()], 128)};
  std::vector<int64_t> window(map.inputs.size(), 1);
  window[axes[0]] = picture.rows;
  window[axes.back()] = picture.columns;
  std::vector<std::pair<std::vector<int64_t>, int>> cells;
  forEachIndex(map, window, sizes, [&](int64_t cell, const std::vector<Number>& outputs) {
    std::vector<int64_t>& address = cells.emplace_back(std::vector<int64_t>{}, cell).first;
    for (const Number output : outputs) address.push_back(output.integer);
  });
  llvm::sort(cells);
  llvm::append_range(picture.order, llvm::make_second_range(cells));
  return picture;
}

std::vector<LayoutPicture> layoutPictures(const Trace& trace, const SizeValues& sizes) {
  std::vector<LayoutPicture> pictures;
  for (const auto& instruction : trace) {
    if (instruction->step->info().kind != TransformLayout::kInfo.kind) continue;
    Buffer buffer;
    const IndexMap* map = nullptr;
    for (const Field& field : instruction->step->fields()) {
      if (auto* const* reference = std::get_if<BufferRef*>(&field.pointer)) buffer = (*reference)->buffer;
      if (auto* const* given = std::get_if<IndexMap*>(&field.pointer)) map = *given;
    }
    if (buffer && map != nullptr && buffer.rank() > 0) pictures.push_back(pictureOf(*map, buffer, sizes));
  }
  return pictures;
}

ScratchUse describeScratch(const ScratchRemark& remark, const Machine& machine, const SizeValues& sizes) {
  constexpr std::array kPlaces{"registers", "stack", "heap", "VTCM"};
  const int64_t bytes = evaluateSize(remark.bytes, sizes).value_or(0);
  const char* level = bytes <= machine.l1Bytes   ? "L1"
                      : bytes <= machine.l2Bytes ? "L2"
                      : bytes <= machine.l3Bytes ? "L3"
                                                 : "main memory";
  const bool isCached =
      remark.place == ScratchRemark::Place::Stack || remark.place == ScratchRemark::Place::Heap;
  const std::string place = kPlaces[static_cast<size_t>(remark.place)];
  return {remark.buffer, place + (remark.perThread && isCached ? ", one for each thread" : ""), bytes,
          isCached ? level : place};
}

}  // namespace

Explanation explain(const Source& source, ProgramOptions options, const Scalars& scalars) {
  Explanation result;
  if (options.function.empty()) {
    const Program unnamed(source, options);
    options.function = unnamed.original(unnamed.selected()).name;
  }
  options.explain = [&](const std::string& reason) { result.reasons.push_back(reason); };
  const Program program(source, options);
  const Function& function = program.scheduled(program.selected());
  const Target target = options.target.resolve();
  result.title =
      function.name == "main" ? source->path : fmt::format("{} in {}", function.name, source->path);
  result.target = target.name == target.cpu ? target.name : fmt::format("{} ({})", target.name, target.cpu);
  result.machine = target.machine;
  result.scheduled = program.print();
  program.forEachStep(
      [&](size_t /*number*/, const std::string& step, const std::string& before, const std::string& after) {
        result.steps.push_back({step, unifiedDiff(before, after)});
      });

  ArgumentBinder binder(function);
  binder.setScalars(scalars);
  for (const auto& [name, value] : binder.chooseMissingScalars())
    result.notes.push_back(fmt::format("{0} is taken as {1}; `--arg {0}=VALUE` sets it", name, value));
  const Arguments arguments = seededArguments(function, binder);
  const SizeValues sizes = sizeValuesOf(function, arguments);
  result.layouts = layoutPictures(program.schedule().trace(), sizes);

  Remarks remarks;
  result.innerLoops = innermostLoops(buildProgram(program, ArtifactKind::Assembly, {}, &remarks).artifact);
  result.innerLoops.resize(std::min(result.innerLoops.size(), kInnerLoopsShown));
  result.loops = remarks.loops;
  for (const ScratchRemark& remark : remarks.scratch)
    result.scratch.push_back(describeScratch(remark, target.machine, sizes));

  const std::unique_ptr<Executable> executable =
      target.whyNotRunnable().empty() ? std::make_unique<Executable>(program) : nullptr;
  llvm::append_range(result.notes, executable ? executable->caveats() : std::vector{target.whyNotRunnable()});
  result.roofline = measureRoofline(program.original(program.selected()), function, executable.get(),
                                    arguments, options.target);
  return result;
}

std::string bytesText(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  const bool isLarge = bytes >= 1 << 20;
  return fmt::format("{:.4g} {}", static_cast<double>(bytes) / (isLarge ? 1 << 20 : 1 << 10),
                     isLarge ? "MiB" : "KiB");
}

std::string verdictOn(const LoopRemark& loop) {
  return loop.reason.empty() ? fmt::format("runs in vectors of {}", loop.lanes)
                             : "is not vectorized: " + loop.reason;
}

std::string summaryText(const Explanation& explanation) {
  std::string text = fmt::format("{} for {}\n", explanation.title, explanation.target);
  auto row = [&, last = std::string_view()](std::string_view topic, const std::string& line) mutable {
    text += fmt::format("  {:<12}{}\n", std::exchange(last, topic) == topic ? "" : topic, line);
  };
  row("schedule", fmt::format("{} steps, of which {} change the program", explanation.steps.size(),
                              llvm::count_if(explanation.steps,
                                             [](const StepChange& step) { return !step.diff.empty(); })));
  for (const std::string& reason : explanation.reasons) row("choices", reason);
  for (const LayoutPicture& layout : explanation.layouts)
    row("layouts", fmt::format("{}: {}", layout.buffer, layout.map));
  for (const LoopRemark& loop : explanation.loops)
    row("loops", fmt::format("{} {}", loop.loop, verdictOn(loop)));
  if (explanation.loops.empty()) row("loops", "the schedule vectorizes none");
  for (const ScratchUse& use : explanation.scratch)
    row("scratch",
        fmt::format("{}: {} ({}), fits in {}", use.buffer, bytesText(use.bytes), use.place, use.fitsIn));
  if (!explanation.innerLoops.empty())
    row("inner loop", fmt::format("{} instructions, {} spills or reloads",
                                  explanation.innerLoops[0].instructions, explanation.innerLoops[0].spills));
  row("speed", explanation.roofline.summary());
  for (const std::string& note : explanation.notes) row("notes", note);
  return text;
}

}  // namespace tirc

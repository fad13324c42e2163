#include "tirc/schedule/primitives/buffer_access.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/build.h"
#include "tirc/schedule/primitives/buffer_rewrite.h"
#include "tirc/schedule/primitives/index_maps.h"

namespace tirc {
namespace {

std::vector<Region>& requireEntry(const Edit& edit, Block& block, Side side, int64_t position) {
  std::vector<Region>& regions = side == Side::Read ? block.reads : block.writes;
  if (position >= 0 && position < std::ssize(regions)) return regions;
  std::string listed;
  for (auto [index, region] : llvm::enumerate(regions)) {
    listed += fmt::format("{}{}: `{}`", index == 0 ? "" : ", ", index, region.buffer->name);
  }
  throw error("buffer-index", "block `{}` has no {} at position {}", block.name,
              side == Side::Read ? "read" : "write", position)
      .at(edit.function.locate(block.span))
      .note(regions.empty() ? "the list is empty" : "the list is " + listed);
}

}  // namespace

void UnsafeHideBufferAccess::apply(Edit& edit) const {
  edit.keepsLoopKindsLegal = true;
  if (list != "read" && list != "write") {
    throw error("buffer-side", "`buf_type` must be \"read\" or \"write\", but is \"{}\"", list);
  }
  Side side = list == "read" ? Side::Read : Side::Write;
  Path path = edit.pathTo(block);
  Block edited = path.back().to<Block>();
  for (int64_t position : positions) requireEntry(edit, edited, side, position)[position].buffer = {};
  std::erase_if(side == Side::Read ? edited.reads : edited.writes,
                [](const Region& region) { return !region.buffer; });
  edit.replace(path, edited);
}

void AnnotateBufferAccess::apply(Edit& edit) const {
  edit.keepsLoopKindsLegal = true;
  Path path = edit.pathTo(block);
  Block edited = path.back().to<Block>();
  Region& region = requireEntry(edit, edited, side, position)[position];
  requireMapInputs(ranges, edited.iters.size(), "iterator of the block");
  if (ranges.outputs.size() != 2 * region.buffer.rank()) {
    throw error("index-map-rank", "the function gives {} ranges, but `{}` has {} dimensions",
                ranges.outputs.size() / 2, region.buffer->name, region.buffer.rank());
  }
  std::vector<Var> iterators = variablesDeclaredBy(path.back());
  std::vector<Expr> ends = ranges.apply({iterators.begin(), iterators.end()});
  Facts facts = factsBeneath(factsAt(edit.function, path), path.back(), edited.body);
  for (auto [axis, range] : llvm::enumerate(region.ranges)) {
    Expr extent = facts.simplify(ends[2 * axis + 1] - ends[2 * axis]);
    range = {cast(extent.type(), ends[2 * axis]), extent};
    if (!extent.type().isInteger()) throw error("index-map-result", "the ends of a range must be integers");
  }

  std::string key = side == Side::Read ? "explicit_read_region" : "explicit_write_region";
  const AttrValue* earlier = edited.annotations.find(key);
  std::vector<AttrValue> listed;
  if (earlier && earlier->as<std::vector<AttrValue>>()) listed = *earlier->as<std::vector<AttrValue>>();
  if (llvm::none_of(listed, [&](const AttrValue& entry) { return entry.integer() == position; }))
    listed.push_back({position});
  edited.annotations.set(key, {listed});
  edit.replace(path, edited);
}

}  // namespace tirc

#include "tirc/schedule/trace/history.h"

#include <algorithm>
#include <array>
#include <limits>

#include "llvm/Support/MathExtras.h"

namespace tirc {
namespace {

/// The release that split `tir` into `tirx` and `s_tir`, and renamed blocks to sblocks.
constexpr int kGreatRenaming = 24;

/// A primitive, or one of its arguments, that only some releases have.
struct Lifetime {
  std::string_view kind;
  std::string_view field;
  int first;
  int last = std::numeric_limits<int>::max();
};

constexpr std::array kLifetimes = std::to_array<Lifetime>({
    {"AddUnitLoop", "", 9},
    {"Annotate", "", 9},
    {"AnnotateBufferAccess", "", 19},
    {"Blockize", "", 9},
    {"Blockize", "preserve_unit_iters", 11},
    {"CacheIndex", "", 12},
    {"CacheInplace", "", 11},
    {"CacheRead", "consumer_blocks", 10},
    {"CacheWrite", "consumer_blocks", 11},
    {"ComputeAt", "index", 10},
    {"DecomposePadding", "", 10},
    {"Fuse", "preserve_unit_iters", 9},
    {"FuseReductionEpilogue", "", 23},
    {"GetOutputBlocks", "", 12},
    {"LoopPartition", "", 16},
    {"Merge", "", 12},
    {"PadEinsum", "", 13},
    {"ReIndex", "", 9},
    {"ReadAt", "", 12},
    {"ReindexCacheRead", "", 12},
    {"ReindexCacheWrite", "", 12},
    {"ReorderBlockIterVar", "", 12},
    {"ReverseComputeAt", "index", 10},
    {"RollingBuffer", "", 11},
    {"SampleComputeLocation", "", 9},
    {"SamplePartitionedTile", "", 13},
    {"SetAxisSeparator", "", 9, 25},
    {"SetScope", "", 9},
    {"Split", "disable_predication", 17},
    {"Split", "preserve_unit_iters", 9},
    {"Tensorize", "", 9},
    {"Tensorize", "preserve_unit_iters", 11},
    {"TransformBlockLayout", "", 9},
    {"TransformLayout", "", 9},
    {"TransformLayout", "assume_injective_transform", 12},
    {"TransformLayout", "pad_value", 10},
    {"Unannotate", "", 9},
    {"UnsafeHideBufferAccess", "", 13},
    {"UnsafeSetDType", "", 12},
    {"WriteAt", "", 12},
});

bool isAlive(Dialect dialect, std::string_view kind, std::string_view field) {
  return std::ranges::none_of(kLifetimes, [&](const Lifetime& entry) {
    return (dialect.release < entry.first || dialect.release > entry.last) && entry.kind == kind &&
           entry.field == field;
  });
}

/// A keyword that some release prints or takes in place of the declared one.
struct OtherKeyword {
  std::string_view kind;
  std::string_view other;
  std::string_view declared;
};

constexpr std::array kOtherKeywords = std::to_array<OtherKeyword>({
    {"Blockize", "loop", "target"},
    {"GetChildBlocks", "block", "block_or_loop"},
    {"GetChildBlocks", "loop", "block_or_loop"},
    {"GetOutputBlocks", "block", "scope_block"},
});

}  // namespace

std::string_view currentKind(std::string_view kind) { return kind == "GetSBlock" ? "GetBlock" : kind; }

std::string_view currentMethod(std::string_view method) {
  return method == "get_sblock" ? "get_block" : method;
}

std::string_view currentKeyword(const PrimitiveInfo& primitive, std::string_view keyword) {
  for (const OtherKeyword& entry : kOtherKeywords) {
    if (entry.kind == primitive.kind && entry.other == keyword) return entry.declared;
  }
  return keyword;
}

std::string_view kindIn(Dialect dialect, const PrimitiveInfo& primitive) {
  return primitive.kind == "GetBlock" && dialect.release >= kGreatRenaming ? "GetSBlock" : primitive.kind;
}

std::string_view methodIn(Dialect dialect, const PrimitiveInfo& primitive) {
  return kindIn(dialect, primitive) == "GetSBlock" ? "get_sblock" : primitive.method;
}

bool existsIn(Dialect dialect, const PrimitiveInfo& primitive) {
  return primitive.inTvm && isAlive(dialect, primitive.kind, "");
}

bool existsIn(Dialect dialect, const PrimitiveInfo& primitive, const Field& field) {
  return isAlive(dialect, primitive.kind, field.name);
}

std::string_view tirModuleIn(Dialect dialect) { return dialect.release >= kGreatRenaming ? "tirx" : "tir"; }

void upgradePadding(std::vector<int64_t>& padding, const Block& block) {
  if (padding.size() != block.iters.size() || std::ranges::count(padding, 0) == 0) return;
  for (size_t index = 0; index < padding.size(); ++index) {
    int64_t& amount = padding[index];
    std::optional<int64_t> extent = block.iters[index].domain.extent.constant();
    if (amount == 0) {
      amount = 1;
    } else if (amount < 0 || !extent || llvm::AddOverflow(amount, *extent, amount)) {
      amount = -1;
    }
  }
}

}  // namespace tirc

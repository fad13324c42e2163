// The one list of primitives. A new one needs an include and a line here, and nothing else.

#include "tirc/schedule/registry.h"

#include <algorithm>

#include "tirc/schedule/primitives/add_unit_loop.h"
#include "tirc/schedule/primitives/annotate.h"
#include "tirc/schedule/primitives/blockize.h"
#include "tirc/schedule/primitives/buffer_access.h"
#include "tirc/schedule/primitives/cache.h"
#include "tirc/schedule/primitives/cache_index.h"
#include "tirc/schedule/primitives/compute_at.h"
#include "tirc/schedule/primitives/decompose_padding.h"
#include "tirc/schedule/primitives/decompose_reduction.h"
#include "tirc/schedule/primitives/fuse.h"
#include "tirc/schedule/primitives/fuse_reduction_epilogue.h"
#include "tirc/schedule/primitives/inline.h"
#include "tirc/schedule/primitives/loop_kind.h"
#include "tirc/schedule/primitives/loop_partition.h"
#include "tirc/schedule/primitives/merge.h"
#include "tirc/schedule/primitives/pad_einsum.h"
#include "tirc/schedule/primitives/queries.h"
#include "tirc/schedule/primitives/read_write_at.h"
#include "tirc/schedule/primitives/reindex.h"
#include "tirc/schedule/primitives/reorder.h"
#include "tirc/schedule/primitives/rfactor.h"
#include "tirc/schedule/primitives/rolling_buffer.h"
#include "tirc/schedule/primitives/sampling.h"
#include "tirc/schedule/primitives/split.h"
#include "tirc/schedule/primitives/storage.h"
#include "tirc/schedule/primitives/tensorize.h"
#include "tirc/schedule/primitives/transform_block_layout.h"
#include "tirc/schedule/primitives/transform_layout.h"
#include "tirc/schedule/primitives/widen.h"
#include "tirc/schedule/trace/history.h"

namespace tirc {
namespace {

template <class Result>
Output blankOutput() {
  if constexpr (kReturns<Result> == Returns::List) {
    return typename Result::value_type{};
  } else if constexpr (kReturns<Result> == Returns::One) {
    return Result{};
  }
  return {};
}

template <class P>
Primitive primitive() {
  return {&P::kInfo, []() -> std::unique_ptr<Step> { return std::make_unique<StepOf<P>>(); },
          blankOutput<ResultOf<P>>()};
}

std::vector<Primitive> listPrimitives() {
  std::vector<Primitive> all;
  all.push_back(primitive<AddUnitLoop>());
  all.push_back(primitive<Annotate>());
  all.push_back(primitive<AnnotateBufferAccess>());
  all.push_back(primitive<Bind>());
  all.push_back(primitive<Blockize>());
  all.push_back(primitive<CacheIndex>());
  all.push_back(primitive<CacheInplace>());
  all.push_back(primitive<CacheRead>());
  all.push_back(primitive<CacheWrite>());
  all.push_back(primitive<ComputeAt>());
  all.push_back(primitive<ComputeInline>());
  all.push_back(primitive<DecomposePadding>());
  all.push_back(primitive<DecomposeReduction>());
  all.push_back(primitive<EnterPostproc>());
  all.push_back(primitive<Fuse>());
  all.push_back(primitive<FuseReductionEpilogue>());
  all.push_back(primitive<GetBlock>());
  all.push_back(primitive<GetChildBlocks>());
  all.push_back(primitive<GetConsumers>());
  all.push_back(primitive<GetLoops>());
  all.push_back(primitive<GetOutputBlocks>());
  all.push_back(primitive<GetProducers>());
  all.push_back(primitive<LoopPartition>());
  all.push_back(primitive<Merge>());
  all.push_back(primitive<PadEinsum>());
  all.push_back(primitive<Parallel>());
  all.push_back(primitive<ReadAt>());
  all.push_back(primitive<ReIndex>());
  all.push_back(primitive<ReindexCacheRead>());
  all.push_back(primitive<ReindexCacheWrite>());
  all.push_back(primitive<Reorder>());
  all.push_back(primitive<ReorderBlockIterVar>());
  all.push_back(primitive<ReverseComputeAt>());
  all.push_back(primitive<ReverseComputeInline>());
  all.push_back(primitive<RFactor>());
  all.push_back(primitive<RollingBuffer>());
  all.push_back(primitive<SampleCategorical>());
  all.push_back(primitive<SampleComputeLocation>());
  all.push_back(primitive<SamplePartitionedTile>());
  all.push_back(primitive<SamplePerfectTile>());
  all.push_back(primitive<SetAxisSeparator>());
  all.push_back(primitive<SetScope>());
  all.push_back(primitive<Split>());
  all.push_back(primitive<StorageAlign>());
  all.push_back(primitive<Tensorize>());
  all.push_back(primitive<TransformBlockLayout>());
  all.push_back(primitive<TransformLayout>());
  all.push_back(primitive<Unannotate>());
  all.push_back(primitive<Unroll>());
  all.push_back(primitive<UnsafeHideBufferAccess>());
  all.push_back(primitive<UnsafeSetDType>());
  all.push_back(primitive<Vectorize>());
  all.push_back(primitive<Widen>());
  all.push_back(primitive<WriteAt>());
  return all;
}

}  // namespace

const std::vector<Primitive>& allPrimitives() {
  static const std::vector<Primitive> sorted = [] {
    std::vector<Primitive> all = listPrimitives();
    std::ranges::sort(all, {}, [](const Primitive& entry) { return entry.info->method; });
    return all;
  }();
  return sorted;
}

const Primitive* findPrimitiveByKind(std::string_view kind) {
  auto found =
      std::ranges::find(allPrimitives(), currentKind(kind), [](const Primitive& p) { return p.info->kind; });
  return found == allPrimitives().end() ? nullptr : &*found;
}

const Primitive* findPrimitiveByMethod(std::string_view method) {
  auto found = std::ranges::find(allPrimitives(), currentMethod(method),
                                 [](const Primitive& p) { return p.info->method; });
  return found == allPrimitives().end() ? nullptr : &*found;
}

}  // namespace tirc

// Hardware prefetchers do not follow a stream from page to page, so an innermost loop that walks down the
// columns of a wide array asks for its cache lines itself. The annotation "tirc.prefetch" sets how many
// iterations ahead, for all of a loop's vector loads; 0 turns it off.

#include <llvm/ADT/STLExtras.h>

#include "tirc/compiler/lower/lanes.h"
#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

constexpr int64_t kLongStrideBytes = 2048;
constexpr int64_t kMinExtent = 32;
/// Lines at a long stride often share a cache set, where too many in flight would evict each other.
constexpr int64_t kLinesInFlight = 8;
constexpr int64_t kMaxDistance = 1024;

/// One element in each cache line that the loop's vector loads move through.
struct Stream {
  Buffer buffer;
  RampIndex index;
  Expr step;
};

std::vector<Stream> findStreams(const Facts& facts, const For& loop, const Machine& machine,
                                int64_t leastBytes) {
  std::vector<Stream> streams;
  std::vector<Var> bound = declaredVariables(loop.body);
  forEachAccess(loop.body, [&](const Element& element, bool isWrite) {
    if (isWrite || element.indices.size() != 1 || element.buffer->scope.starts_with(kStackScope)) return;
    std::optional<RampIndex> index = asRampIndex(element.indices.front());
    if (!index || !index->stride.is(1) || readsMemory(index->base) || usesAny(index->base, bound)) return;
    int64_t bytes = element.buffer->type.bytes();
    bool isCovered = llvm::any_of(streams, [&](const Stream& stream) {
      return stream.buffer == element.buffer && equal(stream.index.base, index->base) &&
             std::abs(stream.index.offset - index->offset) < machine.cacheLineBytes / bytes;
    });
    std::optional<Strided> line = isCovered ? std::nullopt : asStrided(facts, index->base, loop.var);
    if (line && !line->stride.is(0) && line->stride.constant().value_or(0) >= leastBytes / bytes) {
      streams.push_back({element.buffer, *index, line->stride});
    }
  });
  return streams;
}

Stmt addPrefetches(const Facts& facts, const Stmt& stmt, const Machine& machine) {
  const auto* loop = stmt.as<For>();
  if (!loop || containsLoop(loop->body)) {
    return mapChildren(facts, stmt, [&](const Facts& inner, const Stmt& child) {
      return addPrefetches(inner, child, machine);
    });
  }
  std::optional<int64_t> asked = loop->annotations.integer(kPrefetchKey);
  // An index past the end could overflow a 32-bit address.
  if (machine.addressBits < 64 ||
      (asked ? *asked <= 0 : loop->extent.constant().value_or(kMinExtent) < kMinExtent))
    return stmt;
  std::vector<Stream> streams = findStreams(facts.with(*loop), *loop, machine, asked ? 0 : kLongStrideBytes);
  if (streams.empty()) return stmt;
  int64_t distance = std::min(asked.value_or(ceilDiv(kLinesInFlight, std::ssize(streams))), kMaxDistance);
  std::vector<Stmt> body;
  for (const auto& [buffer, index, step] : streams) {
    Expr ahead = load(buffer, {index.base + (step * distance + index.offset)});
    body.emplace_back(Evaluate{call(Op::Prefetch, kInt32, {ahead})});
  }
  body.push_back(loop->body);
  return withBody(*loop, sequence(std::move(body)));
}

}  // namespace

Stmt insertPrefetches(const Function& function, const PassContext& context) {
  return addPrefetches(Facts(function), function.body, context.machine);
}

}  // namespace tirc::lower

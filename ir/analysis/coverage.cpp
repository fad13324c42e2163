// Whether writes cover reads. "For every read there is an earlier write" is proved by naming the write: the
// preimage of the element that is read.

#include <algorithm>

#include "tirc/ir/analysis/pair.h"
#include "tirc/ir/arith/mapping.h"
#include "tirc/ir/build.h"

namespace tirc {
namespace {

/// Which of the loops around both accesses the write is sought in the read's own iteration of.
enum class Search : uint8_t { AllShared, ThoseInIndices, OuterOnly };

/// A condition on the read's instance under which an earlier instance of `write` wrote its element.
Expr coveredBy(const Facts& facts, const Access& read, const Access& write, size_t depth, Search search) {
  size_t shared = sharedDepth(read, write);
  if (search == Search::AllShared ? write.order > read.order : shared == depth) return boolImm(false);
  size_t first = search == Search::AllShared ? shared : depth;
  Mapping mapping{write.nest.domain(first), allOf(write.nest.guards), write.indices};
  std::vector<Expr> target = read.indices;
  for (size_t loop = first; loop < shared && search == Search::ThoseInIndices; ++loop) {
    const Var& var = write.nest.loops[loop].var;
    if (std::none_of(write.indices.begin(), write.indices.end(),
                     [&](const Expr& index) { return uses(index, var); })) {
      continue;
    }
    mapping.results.push_back(var);
    target.push_back(var);
  }
  Preimage found = preimage(facts, mapping, target);
  Expr earlier = boolImm(write.order < read.order);
  std::vector<Expr> nowhereLater;
  for (size_t loop = shared; loop-- > first;) {
    const Expr& written = found.point[loop - first];
    const Var& now = read.nest.loops[loop].var;
    earlier = either(lt(written, now), both(eq(written, now), earlier));
    nowhereLater.push_back(le(written, now));
  }
  if (write.order < read.order && facts.simplify(allOf(nowhereLater)).is(1)) return found.condition;
  return both(found.condition, facts.simplify(earlier));
}

}  // namespace

std::optional<Conflict> findUncoveredRead(const Function& function, const Access& read,
                                          const Accesses& writes, size_t depth) {
  depth = std::max(depth, read.allocationDepth);
  Facts facts = read.nest.facts(Facts(function));
  // Whatever a gather's index is, it is inside the buffer.
  for (size_t axis = 0; read.isOpaque && axis < read.indices.size(); ++axis) {
    facts = facts.assuming(contains(rangeOf(read.buffer->shape[axis]), read.indices[axis]));
  }
  std::vector<Expr> ways;
  const Access* nearest = nullptr;
  for (Search search : {Search::AllShared, Search::ThoseInIndices, Search::OuterOnly}) {
    for (const Access& write : writes) {
      // An update reads its element first, so it is never the first to write it.
      if (!write.isWrite || write.buffer != read.buffer || write.isOpaque || !write.nest.alwaysRuns ||
          write.update != 0 || sharedDepth(read, write) < depth) {
        continue;
      }
      nearest = &write;
      Expr condition = coveredBy(facts, read, write, depth, search);
      if (condition.is(0)) continue;
      if (facts.prove(condition)) return std::nullopt;
      ways.push_back(condition);
    }
  }
  Answer answer = facts.prove(anyOf(ways));
  if (answer) return std::nullopt;
  Conflict conflict = conflictAt(
      read,
      answer.refuted()
          ? fmt::format("{} reads {}, and tirc finds no write of it before that",
                        describeInstance(read, answer.witness), describeElement(read, answer.witness))
          : fmt::format("tirc cannot prove that `{}` is written before it is read", read.buffer->name),
      answer.refuted());
  if (nearest) conflict.second = nearest->span;
  return conflict;
}

bool isPrivateTo(const Function& function, const Buffer& buffer, const Accesses& accesses, NodeId loop) {
  if (parameterIndex(function, buffer)) return false;
  auto escapes = [&](const Access& access) { return access.buffer == buffer && !access.nest.depthOf(loop); };
  if (std::any_of(accesses.begin(), accesses.end(), escapes)) return false;
  return std::all_of(accesses.begin(), accesses.end(), [&](const Access& access) {
    if (access.buffer != buffer || access.isWrite) return true;
    size_t depth = *access.nest.depthOf(loop) + 1;
    return access.allocationDepth >= depth || !findUncoveredRead(function, access, accesses, depth);
  });
}

}  // namespace tirc

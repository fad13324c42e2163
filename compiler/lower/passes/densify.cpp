// In straight-line code, vector accesses with one stride and neighbouring starts are the columns of a tile.
// They become dense accesses to its rows, and shuffles:
//
//   A[Ramp(0, 2, 8)], A[Ramp(1, 2, 8)]          the even and odd lanes of A[0:16]
//   A[Ramp(0, n, 8)], .., A[Ramp(7, n, 8)]      the transpose of A[0:8], A[n:n + 8], ..

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>

#include <bit>
#include <map>
#include <set>

#include "tirc/compiler/lower/lanes.h"
#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// Machines with wider vectors shuffle them whole.
constexpr int kWidestBlockedVector = 64;
/// There a vector has so many rows that moving each apart pays only if it has this many bytes, and shuffling
/// whole vectors pays up to this stride, or up to half of it if the stride is not a power of two.
constexpr int64_t kShortestWideRow = 16;
constexpr int64_t kMaxWideStride = 16;

/// The accesses that differ only in the constant term of their start.
struct Columns {
  /// Its last index is the start without that term.
  Element origin;
  Expr stride;
  int lanes = 0;
  /// By the constant term: a load, or the value of a store.
  std::map<int64_t, Expr> members;

  /// The row's elements in these columns.
  std::vector<Expr> rowIndices(const Facts& facts, int row, Interval columns) const {
    Element start = origin;
    start.indices.back() = facts.simplify(start.indices.back() + stride * row);
    return denseIndices(start, columns);
  }
};

/// Adds an access to its columns. Fails if it is not strided.
bool addColumn(std::vector<Columns>& groups, Element element, const Expr& member) {
  std::optional<RampIndex> index =
      element.indices.empty() ? std::nullopt : asRampIndex(element.indices.back());
  if (!index || !index->stride || index->stride.is(0) || index->stride.is(1) ||
      element.buffer->type.isVector() || llvm::any_of(element.indices, readsMemory)) {
    return false;
  }
  element.indices.back() = index->base;
  auto found = llvm::find_if(groups, [&](const Columns& group) {
    return group.origin.buffer == element.buffer && group.lanes == member.type().lanes &&
           equal(group.stride, index->stride) && equal(group.origin.indices, element.indices);
  });
  Columns& group = found == groups.end()
                       ? groups.emplace_back(Columns{element, index->stride, member.type().lanes})
                       : *found;
  group.members[index->offset] = member;
  return true;
}

/// Runs of adjacent columns, each a power of two long and at most `widest`.
std::vector<Interval> adjacentColumns(const Columns& group, int64_t widest) {
  std::vector<Interval> runs;
  for (const auto& [first, member] : group.members) {
    if (!runs.empty() && first <= runs.back().high) continue;
    int64_t count = 1;
    while (count < widest && group.members.contains(first + count)) ++count;
    runs.push_back({first, first + static_cast<int64_t>(std::bit_floor<uint64_t>(count)) - 1});
  }
  return runs;
}

Expr bound(std::vector<Let>& bindings, const Expr& value) {
  return bindings.emplace_back(Let{Var("rows", value.type()), value}).var;
}

/// Transposes each square of blocks: word c of a block in vector r trades places with word r of it in vector
/// c. The number of vectors is the number of words in a block. Each round is a perfect shuffle.
std::vector<Expr> transposeBlocks(std::vector<Expr> vectors, int wordLanes, std::vector<Let>& bindings) {
  int count = static_cast<int>(vectors.size());
  int words = vectors.front().type().lanes / wordLanes;
  for (int round = 1; round < count; round *= 2) {
    std::vector<Expr> zipped;
    for (int result = 0; result < count; ++result) {
      std::vector<int> selection;
      for (int word = 0; word < words; ++word) {
        int source = word / count * count + result % 2 * (count / 2) + word % count / 2 + word % 2 * words;
        llvm::append_range(selection, llvm::seq(source * wordLanes, (source + 1) * wordLanes));
      }
      zipped.push_back(
          bound(bindings, shuffle({vectors[result / 2], vectors[result / 2 + count / 2]}, selection)));
    }
    vectors = std::move(zipped);
  }
  return vectors;
}

std::vector<int> everyNth(int first, int step, int count) {
  std::vector<int> selection;
  for (int lane = 0; lane < count; ++lane) selection.push_back(first + lane * step);
  return selection;
}

/// Rewrites a run of statements that neither branch nor loop.
class Densifier {
 public:
  Densifier(const Facts& facts, const Machine& machine, const BufferSet& aliased,
            const std::vector<Stmt>& run)
      : facts_(facts), machine_(machine), aliased_(aliased), run_(run) {}

  Stmt rewrite() {
    planLoads();
    std::vector<Step> steps;
    for (const Stmt& stmt : run_) {
      Step& step = steps.emplace_back();
      step.stmt = replacements_.empty()
                      ? stmt
                      : rewriteExprs(stmt, [&](const Expr& node) { return replace(node, step.bindings); });
    }
    for (const Buffer& buffer : written_) mergeStores(buffer, steps);

    std::vector<Stmt> rest;
    for (const Step& step : llvm::reverse(steps)) {
      rest.push_back(step.stmt);
      if (!step.bindings.empty()) rest = {beneath(step.bindings, sequence({rest.rbegin(), rest.rend()}))};
    }
    return sequence({rest.rbegin(), rest.rend()});
  }

 private:
  /// A statement, after bindings that stay in scope to the end of the run.
  struct Step {
    std::vector<Let> bindings;
    Stmt stmt;
  };
  struct Replacement {
    Expr value;
    /// The position in `pending_` of the bindings that it needs.
    size_t needs;
  };

  bool isWide() const { return machine_.vectorBytes > kWidestBlockedVector; }
  bool isShuffled(int64_t stride) const {
    if (stride <= 0 || !isWide()) return stride > 0 && stride <= kMaxShuffledStride;
    return stride <= (std::has_single_bit<uint64_t>(stride) ? kMaxWideStride : kMaxWideStride / 2);
  }

  /// The runs of columns that are worth a transpose.
  std::vector<Interval> blocksOf(const Columns& group) const {
    int64_t size = group.origin.buffer->type.bytes();
    int bytes = isWide() ? machine_.vectorBytes : kShuffleBlockBytes;
    std::vector<Interval> runs =
        adjacentColumns(group, std::min<int64_t>(bytes / size, std::bit_ceil<unsigned>(group.lanes)));
    bool hasManyRows = isWide() && group.lanes > machine_.lanesOf(kInt32);
    std::erase_if(runs, [&](Interval run) {
      return run.isPoint() || (hasManyRows && (run.high - run.low + 1) * size < kShortestWideRow);
    });
    return runs;
  }

  void planLoads() {
    Stmt all = sequence(run_);
    written_ = writtenBuffers(all);
    std::vector<Var> bound = declaredVariables(all);
    std::vector<Columns> groups;
    auto collect = [&](const auto& self, const Expr& node) -> void {
      // The arms of a choice may not run, so they may be out of range.
      if (node.op() == Op::IfThenElse) return self(self, node[0]);
      for (const Expr& operand : node.operands()) self(self, operand);
      const auto* read = node.as<Load>();
      if (!read || read->mask() || !node.type().isVector() || usesAny(node, bound)) return;
      if (!aliased_.contains(read->buffer) && !llvm::is_contained(written_, read->buffer))
        addColumn(groups, {read->buffer, read->indices()}, node);
    };
    walk(all,
         [&](const Stmt& stmt) { forEachOwnExpr(stmt, [&](const Expr& expr) { collect(collect, expr); }); });
    for (const Columns& group : groups) {
      int64_t stride = group.stride.constant().value_or(0);
      if (isShuffled(stride)) {
        planDeinterleaving(group, static_cast<int>(stride));
        continue;
      }
      for (Interval columns : blocksOf(group)) planTransposing(group, columns);
    }
  }

  /// Reads whole vectors from the first element that is needed to the last, and never past it.
  void planDeinterleaving(const Columns& group, int stride) {
    for (auto first = group.members.begin(); first != group.members.end();) {
      auto end = group.members.lower_bound(first->first + stride);
      int length = static_cast<int>(std::prev(end)->first - first->first) + (group.lanes - 1) * stride + 1;
      int piece =
          static_cast<int>(std::min(std::bit_ceil<unsigned>(group.lanes), std::bit_floor<unsigned>(length)));
      std::vector<Let>& bindings = pending_.emplace_back();
      std::vector<Expr> pieces;
      for (int start = 0; start < length; start += piece) {
        int64_t low = first->first + std::min(start, length - piece);
        pieces.push_back(bound(bindings, denseLoad(group.origin, {low, low + piece - 1})));
      }
      int lastStart = (length - 1) / piece * piece;
      for (const auto& [offset, member] : llvm::make_range(first, end)) {
        std::vector<int> selection = everyNth(static_cast<int>(offset - first->first), stride, group.lanes);
        for (int& lane : selection) lane += lane >= lastStart ? lastStart + piece - length : 0;
        replacements_[member] = {pickLanes(pieces, selection), pending_.size() - 1};
      }
      first = end;
    }
  }

  void planTransposing(const Columns& group, Interval columns) {
    int count = static_cast<int>(columns.high - columns.low + 1);
    std::vector<Let>& bindings = pending_.emplace_back();
    auto gatherRows = [&](const std::vector<int>& rows) {
      std::vector<Expr> loads;
      for (int row : rows)
        loads.push_back(
            load(group.origin.buffer, group.rowIndices(facts_, std::min(row, group.lanes - 1), columns)));
      return bound(bindings, concatenate(loads));
    };
    // A packing for dot products interleaves the columns of each 32-bit word again, and those shuffles
    // cancel.
    auto wordLanes = static_cast<int>(std::max<int64_t>(4 / group.origin.buffer->type.bytes(), 1));
    wordLanes = count <= wordLanes ? count : storesAtStride(wordLanes) ? wordLanes : 1;
    int words = count / wordLanes;
    std::vector<Expr> values;
    for (int row = 0; row < words; ++row)
      values.push_back(gatherRows(everyNth(row, words, static_cast<int>(ceilDiv(group.lanes, words)))));
    values = transposeBlocks(values, wordLanes, bindings);
    for (int column = 0; column < count; ++column) {
      replacements_[group.members.at(columns.low + column)] = {
          pickLanes({values[column / wordLanes]}, everyNth(column % wordLanes, wordLanes, group.lanes)),
          pending_.size() - 1};
    }
  }

  bool storesAtStride(int64_t stride) const {
    return llvm::any_of(run_, [&](const Stmt& stmt) {
      const auto* store = stmt.as<Store>();
      return store && !store->indices.empty() && store->indices.back().op() == Op::Ramp &&
             store->indices.back()[1].is(stride);
    });
  }

  Expr replace(const Expr& node, std::vector<Let>& bindings) {
    if (node.op() == Op::Shuffle) return pickLanes(node.operands(), node.as<Call>()->selection);
    auto found = node.as<Load>() ? replacements_.find(node) : replacements_.end();
    if (found == replacements_.end()) return node;
    llvm::append_range(bindings, std::exchange(pending_[found->second.needs], {}));
    return found->second.value;
  }

  /// Whether no two lanes of the stores meet, so that they may run in any order.
  bool areDisjoint(const std::vector<Columns>& groups, size_t stores) const {
    const Columns& first = groups.front();
    std::set<int64_t> starts;
    std::set<int64_t> elements;
    for (const Columns& group : groups) {
      if (!equal(group.origin.indices, first.origin.indices) || !equal(group.stride, first.stride))
        return false;
      for (const auto& [offset, value] : group.members) {
        starts.insert(offset);
        for (int lane = 0; lane < group.lanes && group.stride.constant(); ++lane) {
          if (!elements.insert(offset + lane * *group.stride.constant()).second) return false;
        }
      }
    }
    return starts.size() == stores &&
           (first.stride.constant() || facts_.prove(gt(first.stride, *starts.rbegin() - *starts.begin())));
  }

  void mergeStores(const Buffer& buffer, std::vector<Step>& steps) const {
    std::vector<Columns> groups;
    std::map<int64_t, Step*> stepAt;
    size_t stores = 0;
    for (Step& step : steps) {
      const auto* store = step.stmt.as<Store>();
      if (!store || store->buffer != buffer) continue;
      if (store->mask || !addColumn(groups, {buffer, store->indices}, store->value)) return;
      stepAt[asRampIndex(store->indices.back())->offset] = &step;
      ++stores;
    }
    if (stores < 2 || aliased_.contains(buffer)) return;
    size_t accesses = 0;
    forEachAccess(sequence(run_), [&](const Element& element, bool /*isWrite*/) {
      accesses += element.buffer == buffer ? 1 : 0;
    });
    if (accesses != stores || !areDisjoint(groups, stores)) return;

    for (const Columns& group : groups) {
      int64_t stride = group.stride.constant().value_or(0);
      for (Interval columns : storedTogether(group, stride)) {
        std::vector<Expr> values;
        Step* last = nullptr;
        for (int64_t column = columns.low; column <= columns.high; ++column) {
          Step* step = stepAt.at(column);
          const Expr& value = group.members.at(column);
          values.push_back(readsMemory(value) || value.op() != Op::Shuffle ? bound(step->bindings, value)
                                                                           : value);
          step->stmt = noOp();
          last = last && last > step ? last : step;
        }
        last->stmt = storeRows(group, columns, values);
      }
    }
  }

  /// The runs of columns to store at once: whole rows where they are short, and otherwise blocks.
  std::vector<Interval> storedTogether(const Columns& group, int64_t stride) const {
    if (!isShuffled(stride)) return blocksOf(group);
    std::vector<Interval> runs;
    for (const auto& [first, value] : group.members) {
      bool isWhole = llvm::all_of(llvm::seq(first, first + stride),
                                  [&](int64_t column) { return group.members.contains(column); });
      if (isWhole && (runs.empty() || first > runs.back().high)) runs.push_back({first, first + stride - 1});
    }
    return runs;
  }

  Stmt storeRows(const Columns& group, Interval columns, std::vector<Expr> values) const {
    const Buffer& buffer = group.origin.buffer;
    int count = static_cast<int>(values.size());
    if (group.stride.is(count)) {
      return Store{buffer, denseIndices(group.origin, {columns.low, columns.low + count * group.lanes - 1}),
                   interleave(values)};
    }
    std::vector<int> padded = everyNth(0, 1, static_cast<int>(ceilDiv(group.lanes, count)) * count);
    for (int& lane : padded) lane = std::min(lane, group.lanes - 1);
    for (Expr& value : values) value = pickLanes({value}, padded);
    std::vector<Let> bindings;
    values = transposeBlocks(values, 1, bindings);
    std::vector<Stmt> stores;
    for (int row = 0; row < group.lanes; ++row) {
      stores.emplace_back(Store{buffer, group.rowIndices(facts_, row, columns),
                                sliceLanes(values[row % count], row / count * count, count)});
    }
    return beneath(bindings, sequence(std::move(stores)));
  }

  const Facts& facts_;
  const Machine& machine_;
  const BufferSet& aliased_;
  const std::vector<Stmt>& run_;
  std::vector<Buffer> written_;
  ExprMap<Replacement> replacements_;
  /// Bindings that are placed before the first statement to need them.
  std::vector<std::vector<Let>> pending_;
};

bool isStraight(const Stmt& stmt) {
  return !anyStmt(stmt, [](const Stmt& part) {
    bool acts = false;
    forEachOwnExpr(part, [&](const Expr& expr) {
      acts = acts || anyNode(expr, [](const Expr& node) { return hasEffects(node.op()); });
    });
    return acts || (!part.as<Store>() && !part.as<Let>() && !part.as<Seq>());
  });
}

bool hasStridedAccess(const Stmt& stmt) {
  bool found = false;
  walkExprs(stmt, [&](const Expr& node) { found = found || (node.op() == Op::Ramp && !node[1].is(1)); });
  return found;
}

Stmt densify(const Facts& facts, const Stmt& stmt, const Machine& machine, const BufferSet& aliased) {
  // Each binding nests what follows it, so a run's length bounds the depth of the result.
  constexpr size_t kLongestRun = 128;
  std::vector<Stmt> result;
  std::vector<Stmt> run;
  auto flush = [&] {
    Stmt plain = sequence(run);
    result.push_back(hasStridedAccess(plain) ? Densifier(facts, machine, aliased, run).rewrite() : plain);
    run.clear();
  };
  for (const Stmt& part : statementsOf(stmt)) {
    if (run.size() == kLongestRun) flush();
    if (isStraight(part)) {
      run.push_back(part);
      continue;
    }
    flush();
    result.push_back(mapChildren(facts, part, [&](const Facts& inner, const Stmt& child) {
      return densify(inner, child, machine, aliased);
    }));
  }
  flush();
  return sequence(std::move(result));
}

}  // namespace

Stmt densifyAccesses(const Function& function, const PassContext& context) {
  if (!hasStridedAccess(function.body)) return function.body;
  return densify(Facts(function), function.body, context.machine, aliasedBuffers(function));
}

}  // namespace tirc::lower

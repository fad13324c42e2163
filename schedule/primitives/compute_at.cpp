// A move keeps all values when, among the statements that the block passes:
//  - before and after, the block gives each element a value that depends on the element alone;
//  - before and after, the others read its results only once they are final;
//  - it runs for no new value of its iterators; and
//  - it still runs for every old one, or at least for all that anything reads.

#include "tirc/schedule/primitives/compute_at.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

#include "tirc/ir/analysis/recompute.h"
#include "tirc/ir/arith/mapping.h"
#include "tirc/ir/build.h"
#include "tirc/schedule/primitives/attachment.h"
#include "tirc/schedule/primitives/buffer_rewrite.h"
#include "tirc/schedule/primitives/inline.h"
#include "tirc/schedule/primitives/promised_reads.h"
#include "tirc/schedule/primitives/sampling.h"

namespace tirc {
namespace {

bool intersects(const std::vector<Buffer>& a, const std::vector<Buffer>& b) {
  return std::find_first_of(a.begin(), a.end(), b.begin(), b.end()) != a.end();
}

/// Whether each value of the block's iterators in `from` is also taken in `to`, in the same iteration of the
/// outermost `depth` loops.
Answer isTakenIn(const Block& block, const Context& from, const Context& to, size_t depth) {
  Mapping mapping{to.nest.domain(depth), allOf(to.nest.guards)};
  std::vector<Expr> values;
  for (const BlockIter& iter : block.iters) {
    mapping.results.push_back(to.resolve(iter.var));
    values.push_back(from.resolve(iter.var));
  }
  return from.facts.prove(preimage(from.facts, mapping, values).condition);
}

class Move {
 public:
  Move(Edit& edit, const BlockMove& step, Role role)
      : edit_(edit),
        step_(step),
        role_(role),
        blockPath_(edit.pathTo(step.block)),
        loopPath_(edit.pathTo(step.loop)),
        block_(blockPath_.back().to<Block>()),
        loop_(loopPath_.back().to<For>()),
        uses_(bufferUses(blockPath_.back())),
        depth_(sharedLoopCount(blockPath_, loopPath_)) {
    for (const Buffer& written : uses_.writes) outputs_.push_back(declarationOf(blockPath_, written).owner);
    operands_ = ownersOf(blockPath_, blockPath_.back());
  }

  void run() {
    isolatePassedStatements();
    Stmt nest = attachedNest(edit_.function, blockPath_, loopPath_, role_, step_.preserveUnitLoops);
    if (!nest) {
      throw refusal(error("move-unrelated", "nothing in loop `{}` {} what block `{}` {}", loop_.var.name(),
                          role_ == Role::Producer ? "reads" : "writes", block_.name,
                          role_ == Role::Producer ? "writes" : "reads"))
          .help(role_ == Role::Producer
                    ? "to move a consumer into its producer's loop, use `reverse_compute_at`"
                    : "to move a producer into its consumer's loop, use `compute_at`");
    }
    requireTimeless(before_, collectAccesses(before_, operands_));
    Context old = instancesIn(before_);
    Function after = moved(before_, nest);
    bool isLimited = !isTakenIn(block_, instancesIn(after), old, depth_);
    if (isLimited) {
      nest = limitedToOldInstances(edit_.function, blockPath_, loopPath_, nest);
      after = moved(before_, nest);
      if (!isTakenIn(block_, instancesIn(after), old, depth_)) {
        throw refusal(error("move-changes-values",
                            "tirc cannot prove that block `{}` would compute only what it computes now",
                            block_.name));
      }
    }
    Accesses accesses = collectAccesses(after, operands_);
    requireTimeless(after, accesses);
    // A reduction that was limited may have lost terms, which no reader would notice as missing.
    requireEnough(after, accesses, old, !(isLimited && block_.init));
    edit_.function = moved(edit_.function, nest);
  }

 private:
  Error refusal(Error error) const {
    return std::move(error).at(edit_.locate(blockPath_.back()), "this block");
  }

  /// Sets `before_` to the function without the statements that the block does not pass, and `rest_` to the
  /// function without those that it does.
  void isolatePassedStatements() {
    Path scope = scopeOf(blockPath_);
    if (!scopeIndex(loopPath_) || !scopeOf(loopPath_).back().same(scope.back())) {
      throw refusal(error("move-scope", "block `{}` and loop `{}` are not inside the same block", block_.name,
                          loop_.var.name()));
    }
    auto isSame = [](const Stmt& a, const Stmt& b) { return a.same(b); };
    auto [toBlock, toLoop] =
        std::mismatch(blockPath_.begin(), blockPath_.end(), loopPath_.begin(), loopPath_.end(), isSame);
    if (toLoop == loopPath_.end()) {
      throw refusal(
          error("move-scope", "block `{}` is already inside loop `{}`", block_.name, loop_.var.name()));
    }
    Path fork(blockPath_.begin(), toBlock);
    auto isPlain = [](const Stmt& stmt) { return stmt.as<For>() || stmt.as<Seq>() || stmt.as<If>(); };
    if (!fork.back().as<Seq>() || !std::all_of(toBlock, blockPath_.end() - 1, isPlain)) {
      throw refusal(error("move-scope",
                          "block `{}` would leave a branch, binding or allocation that it depends on",
                          block_.name));
    }
    std::vector<Stmt> siblings = statementsOf(fork.back());
    auto isEnd = [&, a = *toBlock, b = *toLoop](const Stmt& stmt) { return stmt.same(a) || stmt.same(b); };
    auto first = std::find_if(siblings.begin(), siblings.end(), isEnd);
    auto last = std::find_if(first + 1, siblings.end(), isEnd) + 1;
    before_ = edit_.function;
    before_.body = replaceAt(fork, sequence({first, last}));
    siblings.erase(first, last);
    rest_ = replaceAt(fork, sequence(siblings));
  }

  size_t insertionPoint(const std::vector<Stmt>& body) const {
    size_t earliest = 0;
    size_t latest = body.size();
    for (size_t i = body.size(); i-- > 0;) {
      BufferUses neighbour = bufferUses(body[i]);
      if (intersects(neighbour.reads, uses_.writes)) latest = i;
      if (earliest == 0 && intersects(neighbour.writes, uses_.reads)) earliest = i + 1;
    }
    if (step_.index == -1 || step_.index == -2) return step_.index == -1 ? latest : earliest;
    if (step_.index < static_cast<int64_t>(earliest) || step_.index > static_cast<int64_t>(latest)) {
      throw refusal(error("move-index",
                          "index {} does not put block `{}` after its producers and before its consumers",
                          step_.index, block_.name))
          .help(fmt::format("use an index from {} to {}, or -1 or -2", earliest, latest));
    }
    return step_.index;
  }

  Function moved(const Function& function, const Stmt& nest) const {
    Edit scratch;
    scratch.function = function;
    scratch.remove(findPath(function.body, block_.id));
    std::vector<Stmt> body = statementsOf(loop_.body);
    body.insert(body.begin() + insertionPoint(body), nest);
    For host = loop_;
    host.body = sequence(std::move(body));
    scratch.replace(findPath(scratch.function.body, loop_.id), host);
    return scratch.function;
  }

  Context instancesIn(const Function& function) const {
    return contextInside(function, findPath(function.body, block_.id));
  }

  bool readsResult(const Access& access) const {
    return !access.isWrite && !access.isUnder(block_.id) && llvm::is_contained(outputs_, access.buffer);
  }

  void requireTimeless(const Function& function, const Accesses& accesses) const {
    std::optional<Conflict> conflict = findImpurity(function, accesses, block_.id, depth_);
    for (auto access = accesses.begin(); access != accesses.end() && !conflict; ++access) {
      if (readsResult(*access)) conflict = findUnsettledRead(function, *access, accesses, depth_);
    }
    if (!conflict) return;
    throw conflict
        ->explain(
            refusal(error("move-changes-values",
                          "moving block `{}` into loop `{}` {} change the values in `{}`", block_.name,
                          loop_.var.name(), conflict->certain ? "would" : "could", conflict->buffer->name)),
            function)
        .help(&function == &before_
                  ? "a block can move if it alone writes its outputs, once for each element, from values "
                    "that are final"
                  : "choose a loop further out, in which the values that are read are already complete");
  }

  void requireEnough(const Function& after, const Accesses& accesses, const Context& old,
                     bool readersMayDecide) const {
    std::optional<Conflict> missing;
    auto readersAreServed = [&] {
      auto isParameter = [&](const Buffer& buffer) { return parameterIndex(after, buffer).has_value(); };
      if (!readersMayDecide || llvm::any_of(outputs_, isParameter) ||
          !onlyReads(collectAccesses(Function{.body = rest_}, outputs_)).empty()) {
        return false;
      }
      for (const Access& access : accesses) {
        if (readsResult(access)) missing = findUncoveredRead(after, access, accesses, depth_);
        if (missing) return false;
      }
      return true;
    };
    if (role_ == Role::Producer && readersAreServed()) return;
    Answer kept = isTakenIn(block_, old, instancesIn(after), depth_);
    if (kept || (role_ == Role::Consumer && !block_.init && readersAreServed())) return;
    Error lost = refusal(error(
        "move-loses-values", "inside loop `{}`, block `{}` would no longer compute all that is needed of it",
        loop_.var.name(), block_.name));
    if (missing)
      throw missing->explain(std::move(lost), after)
          .help("every consumer must be inside the loop; move the others there first");
    std::vector<Var> iterators;
    for (const BlockIter& iter : block_.iters) {
      iterators.push_back(iter.var);
      if (auto value = kept.witness.evaluate(old.resolve(iter.var)))
        kept.witness.values.emplace_back(iter.var, *value);
    }
    throw std::move(lost)
        .note(kept.refuted() ? fmt::format("tirc finds no iteration that would run it for ({})",
                                           kept.witness.describe(iterators))
                             : "")
        .help("its result is an output or is read outside the loop, so the loop must cover all of it");
  }

  Edit& edit_;
  const BlockMove& step_;
  Role role_;
  Path blockPath_;
  Path loopPath_;
  const Block& block_;
  const For& loop_;
  BufferUses uses_;
  /// The buffers that own the memory which the block writes, and all that it touches.
  std::vector<Buffer> outputs_;
  std::vector<Buffer> operands_;
  size_t depth_;
  Function before_;
  Stmt rest_;
};

}  // namespace

void ComputeAt::apply(Edit& edit) const {
  const Rehearsal tried = std::exchange(edit.rehearsal, {});
  if (tried.before.same(edit.function.body) && tried.block == block.id && tried.loop == loop.id &&
      preserveUnitLoops && index == -1) {
    edit.function.body = tried.after;
    return;
  }
  if (loop.id == kInlineInstead) return ComputeInline{.block = block}.apply(edit);
  if (loop.id == kStayInPlace) return;
  trustingPromisedReads(edit, block, [&] { Move(edit, *this, Role::Producer).run(); });
}

void ReverseComputeAt::apply(Edit& edit) const {
  if (loop.id == kInlineInstead) return ReverseComputeInline{.block = block}.apply(edit);
  if (loop.id != kStayInPlace) Move(edit, *this, Role::Consumer).run();
}

}  // namespace tirc

#include "tirc/schedule/primitives/fuse_reduction_epilogue.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/analysis/reduction.h"
#include "tirc/ir/analysis/regions.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/primitives/block_nest.h"

namespace tirc {
namespace {

class Fusion {
 public:
  Fusion(const Edit& edit, const Path& reduction, const Path& epilogue)
      : edit_(edit), reduction_(wholeNest(edit, reduction)), epilogue_(wholeNest(edit, epilogue)) {
    const Block& block = reduction_.block;
    if (!block.init || !block.body.as<Store>() || !block.matches.empty()) {
      throw error("not-a-reduction", "block `{}` is not an init and one update", block.name)
          .at(edit.locate(reduction.back()))
          .help(
              "fuse before decomposing the reduction; for a block without an init, use "
              "`reverse_compute_inline`");
    }
    update_ = block.body.to<Store>();
    if (epilogue_.block.init || !epilogue_.block.body.as<Store>() || !epilogue_.block.matches.empty()) {
      throw refusal("it is not a single store");
    }
    store_ = epilogue_.block.body.to<Store>();
    if (store_.mask || update_.mask || store_.value.type().isVector() || update_.value.type().isVector())
      throw refusal("one of the two stores vectors");
    requireNoAliases(edit, reduction_);
    requireNoAliases(edit, epilogue_);
    findResult();
    checkNothingIntervenes();
    placeEpilogue();
  }

  /// Whether the epilogue is all that needs the reduction's buffer.
  bool isOnlyConsumer() const {
    auto isInside = [&](const Access& access) {
      return access.isUnder(reduction_.block.id) || access.isUnder(epilogue_.block.id);
    };
    return isScratchOf(edit_.function, update_.buffer, reduction_.block.id) &&
           llvm::all_of(collectAccesses(edit_.function, std::vector{update_.buffer}), isInside);
  }

  /// The block as a sum into the epilogue's buffer, if the epilogue only adds to the result.
  std::optional<Block> asOneSum() const {
    const auto* init = reduction_.block.init.as<Store>();
    if (!init || init->buffer != update_.buffer || !equal(init->indices, update_.indices) || applies_ ||
        store_.buffer->type != update_.buffer->type || !isOnlyConsumer() ||
        llvm::is_contained(bufferUses(*init).reads, update_.buffer)) {
      return std::nullopt;
    }
    std::optional<Update> sum = matchUpdate(update_);
    std::optional<Update> addend = matchUpdate(Store{update_.buffer, update_.indices, store_.value});
    if (!sum || !addend || sum->ops.front() != Op::Add || addend->ops.front() != Op::Add) return std::nullopt;
    Block block = reduction_.block;
    block.init = Store{store_.buffer, store_.indices, init->value + addend->terms.front(), {}, store_.span};
    block.body = sum->apply({store_}, sum->terms);
    return block;
  }

  Block withEpilogueAtEnd() const {
    Block block = reduction_.block;
    block.body = sequence({block.body, guardedBy(both(lastInstance(), applies_), store_)});
    return block;
  }

  const Buffer& intermediate() const { return update_.buffer; }

 private:
  Error refusal(std::string_view reason) const {
    return error("epilogue-cannot-fuse", "block `{}` cannot be fused into block `{}`: {}",
                 epilogue_.block.name, reduction_.block.name, reason)
        .at(edit_.function.locate(epilogue_.block.span))
        .help("`reverse_compute_at` keeps it a block of its own, next to the reduction");
  }

  void findResult() {
    walkExprs(store_, [&](const Expr& expr) {
      if (expr.as<BufferData>() || hasEffects(expr.op()))
        throw refusal(fmt::format("`{}` may touch anything", toText(expr)));
      const auto* read = expr.as<Load>();
      if (!read) return;
      if (read->buffer == store_.buffer && !equal(read->indices(), store_.indices)) {
        throw refusal(fmt::format("it reads `{}`, which another of its instances may write", toText(expr)));
      }
      if (read->buffer != update_.buffer) return;
      if (result_ && !equal(result_, expr)) {
        throw refusal(fmt::format("it needs both `{}` and `{}`", toText(result_), toText(expr)));
      }
      result_ = expr;
    });
    if (!result_) throw refusal(fmt::format("it does not read `{}`", update_.buffer->name));
    if (store_.buffer == update_.buffer)
      throw refusal(fmt::format("it overwrites `{}`", update_.buffer->name));
  }

  /// The epilogue moves up across the reduction's loops and everything after them.
  void checkNothingIntervenes() const {
    const Path& early = reduction_.path;
    const Path& late = epilogue_.path;
    size_t fork =
        std::ranges::mismatch(early, late, [](const Stmt& a, const Stmt& b) { return a.same(b); }).in1 -
        early.begin();
    if (fork == early.size() || fork == late.size() || !early[fork - 1].as<Seq>() || fork != reduction_.top ||
        fork != epilogue_.top) {
      throw refusal("the two are not loop nests side by side in one scope");
    }
    Accesses all = collectAccesses(edit_.function, Path(early.begin(), early.begin() + fork));
    auto first = llvm::find_if(all, [&](const Access& access) { return access.isUnder(early[fork].id()); });
    auto last = llvm::find_if(llvm::reverse(all),
                              [&](const Access& access) { return access.isUnder(late[fork].id()); });
    if (first->order > last->order) throw refusal("it runs before the reduction");
    std::vector<Expr> resultIndices =
        substitute(result_.as<Load>()->indices(), contextInside(edit_.function, late).values);
    for (const Access& moved : all) {
      if (!moved.isUnder(epilogue_.block.id)) continue;
      for (const Access& other : llvm::make_range(first, last.base())) {
        if (other.buffer != moved.buffer || (!other.isWrite && !moved.isWrite) ||
            other.isUnder(epilogue_.block.id))
          continue;
        if (other.buffer == update_.buffer && other.isUnder(reduction_.block.id) &&
            equal(moved.indices, resultIndices))
          continue;
        if (auto conflict =
                findOverlap(edit_.function, other, moved, std::vector(reduction_.depth, Direction::Same))) {
          throw conflict->explain(refusal(fmt::format("`{}` is in use between the two", other.buffer->name)),
                                  edit_.function);
        }
      }
    }
  }

  /// Rewrites the epilogue's store over the reduction's iterators. Each of its instances must belong to
  /// exactly one sweep of the reduction.
  void placeEpilogue() {
    std::vector<For> spatial;
    for (const For& loop : reduction_.loops)
      (reduction_.feedsReduce(loop) ? reduceLoops_ : spatial).push_back(loop);
    std::vector<Expr> element = reduction_.overLoops(update_.indices);
    Mapping produced{domainOf(spatial), substitute(reduction_.block.predicate, firstIteration(reduceLoops_)),
                     element};
    auto varies = [&](const Expr& index) {
      return usesAny(index, variablesOf(domainOf(reduceLoops_))) || readsMemory(index);
    };
    if (llvm::any_of(element, varies) || !isInjective(reduction_.outside, produced)) {
      throw refusal("the reduction does not compute each element in one sweep");
    }
    if (!within(reduction_.outside, produced.domain)
             .prove(allOf({allRunIfItShows(edit_.function, reduction_.block, reduceLoops_)}))) {
      throw refusal("the reduction may have no terms, and the epilogue would then not run");
    }
    Mapping consumed{domainOf(epilogue_.loops), epilogue_.block.predicate,
                     epilogue_.overLoops(result_.as<Load>()->indices())};
    Facts consuming = epilogue_.facts().assuming(consumed.guard);
    if (!consuming.prove(preimage(consuming, produced, consumed.results).condition)) {
      throw refusal(fmt::format("it may read elements of `{}` that the reduction does not compute",
                                update_.buffer->name));
    }
    std::optional<Domain> domain = iteratorDomain(reduction_);
    Facts facts = within(reduction_.outside, domain.value_or(Domain()));
    std::optional<Preimage> instance = invert(facts, consumed, update_.indices);
    if (!instance)
      throw refusal("an element of the result does not lead to one instance of it")
          .note(isInjective(reduction_.outside, consumed).collision);
    Injectivity apart = isInjective(epilogue_.outside,
                                    {consumed.domain, consumed.guard, epilogue_.overLoops(store_.indices)});
    if (!apart) throw refusal("its instances overwrite one another").note(apart.collision);

    applies_ = unprovedPart(facts, instance->condition);
    VarMap<Expr> values = instance->substitution(consumed.domain);
    for (const BlockIter& iter : epilogue_.block.iters)
      values[iter.var] = facts.simplify(substitute(iter.binding, values));
    Stmt placed = rewriteExprs(substitute(store_, values), [&](const Expr& expr) {
      const auto* read = expr.as<Load>();
      return read && read->buffer == update_.buffer ? load(read->buffer, update_.indices, {}, read->span)
                                                    : expr;
    });
    store_ = placed.to<Store>();
    Expr starts = reduction_.overLoops(initCondition(reduction_.block));
    if (!holdsJustAt(starts, firstIteration(reduceLoops_)))
      throw refusal("the init does not run once, before the first term");
  }

  /// Whether every sweep has an instance at `iteration`, and `condition` holds in that one alone.
  bool holdsJustAt(const Expr& condition, const VarMap<Expr>& iteration) const {
    Expr isThere = boolImm(true);
    for (const For& loop : reduceLoops_) isThere = both(isThere, eq(loop.var, iteration.at(loop.var)));
    Facts facts = reduction_.facts().assuming(reduction_.block.predicate);
    return facts.prove(substitute(both(reduction_.block.predicate, condition), iteration)) &&
           facts.assuming(condition).prove(isThere);
  }

  Expr lastInstance() const {
    Expr isLast = boolImm(true);
    for (const BlockIter& iter : reduction_.block.iters) {
      if (iter.kind == IterKind::Reduce)
        isLast = both(isLast, eq(iter.var, iter.domain.min + iter.domain.extent - 1));
    }
    VarMap<Expr> last;
    for (const For& loop : reduceLoops_) last[loop.var] = substitute(loop.min + loop.extent - 1, last);
    if (!holdsJustAt(reduction_.overLoops(isLast), last)) {
      throw refusal(
          "the reduction's last term is not in the last iteration of its loops; fuse before splitting them");
    }
    return isLast;
  }

  const Edit& edit_;
  BlockNest reduction_;
  BlockNest epilogue_;
  std::vector<For> reduceLoops_;
  Store update_;
  /// The epilogue's store, and its load of the reduction's result.
  Store store_;
  Expr result_;
  /// Which of the reduction's elements have an instance of the epilogue; null for all.
  Expr applies_;
};

}  // namespace

void FuseReductionEpilogue::apply(Edit& edit) const {
  Path path = edit.pathTo(reduction);
  Fusion fusion(edit, path, edit.pathTo(epilogue));
  std::optional<Block> sum = fusion.asOneSum();
  Block fused = withInferredRegions(sum ? *sum : fusion.withEpilogueAtEnd());
  edit.replace(path, std::move(fused));
  edit.remove(edit.pathTo(epilogue));
  if (!sum) return;
  Path scope = scopeOf(edit.pathTo(reduction));
  Block owner = scope.back().to<Block>();
  llvm::erase(owner.allocations, fusion.intermediate());
  edit.replace(scope, std::move(owner));
}

}  // namespace tirc

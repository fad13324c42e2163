#include <llvm/ADT/STLExtras.h>

#include "tirc/schedule/primitives/inline.h"
#include "tirc/schedule/primitives/inlining.h"

namespace tirc {
namespace {

/// `inlined` still has the producer, so it holds each of its loads both in the old place and in the new ones.
void requireInputsUnchanged(const Function& original, const Function& inlined, const Path& producer,
                            const Stmt& code, const Access& write, const Accesses& reads) {
  Accesses inputs = collectAccesses(inlined, ownersOf(producer, code));
  Accesses overwrites = onlyWrites(inputs);
  for (const Access& early : inputs) {
    auto follows = [&](const Access& other) {
      return findEarlierOverlap(inlined, early, other, write.allocationDepth).has_value();
    };
    if (!early.isUnder(write.block.id()) || llvm::none_of(overwrites, follows)) continue;
    for (const Access& read : reads) {
      size_t depth =
          depthOfFilling(original, write, read, write.allocationDepth).value_or(write.allocationDepth);
      for (const Access& late : inputs) {
        if (late.isWrite || late.buffer != early.buffer || late.blocks != read.blocks) continue;
        if (auto conflict = findAccessBetween(inlined, early, late, overwrites, depth)) {
          throw conflict
              ->explain(error("inline-overwritten",
                              "`{}` changes after block `{}` reads it and before `{}` is used",
                              early.buffer->name, write.block.to<Block>().name, write.buffer->name),
                        original)
              .help(
                  fmt::format("`cache_read` of `{}` first would keep its old contents", early.buffer->name));
        }
      }
    }
  }
}

/// A load of an element that was never written gives anything, but it must not become a load out of range.
void requireSafeWhereUnwritten(const Function& function, const Path& producer, const Domain& elements,
                               const Stmt& code, const Access& write, const Accesses& reads) {
  Facts facts = within(factsAt(function, producer), elements);
  auto isInside = [&](const Access& input) {
    return static_cast<bool>(input.nest.facts(facts).prove(insideBuffer(input.buffer, input.indices)));
  };
  if (llvm::all_of(collectAccesses(Function{.params = function.params, .body = code}), isInside)) return;
  for (const Access& read : reads) {
    std::optional<Conflict> gap = findUncoveredRead(function, read, {write}, write.allocationDepth);
    if (!gap || !gap->certain) continue;
    throw gap->explain(error("inline-uncovered", "block `{}` does not compute all that is read of `{}`",
                             write.block.to<Block>().name, write.buffer->name),
                       function);
  }
}

}  // namespace

void ComputeInline::apply(Edit& edit) const {
  Path path = edit.pathTo(block);
  scopeOf(path);
  requireNoInit(edit, path.back(), "use `compute_at` to run it beside its consumer");
  Assignment assignment = assignmentOf(edit, path.back());
  const Buffer& buffer = assignment.store.buffer;
  size_t allocation =
      requireScratch(edit, path, buffer, "its stores must stay, so the block cannot be removed").position;
  const Function& function = edit.function;
  requirePlainAccesses(edit, path[allocation], buffer, "use `compute_at` instead");
  Accesses accesses = collectAccesses(function, std::vector{buffer});
  Access write = requireOneWrite(function, accesses);
  Accesses reads = onlyReads(accesses);
  for (const Access& read : reads) {
    if (!read.isUnder(block.id)) continue;
    throw error("inline-reduction", "block `{}` reads `{}`, its own result", path.back().to<Block>().name,
                buffer->name)
        .at(function.locate(read.span))
        .help("use `compute_at` to run it beside its consumer");
  }

  Domain elements = elementsOf(buffer->shape, "element");
  Stmt code = Evaluate{assignment.store.value};
  code = substitute(code, recoverIterators(edit, path, assignment, assignment.store.indices, elements, code));
  requireMovable(edit, path, allocation + 1, code, [&](size_t position) {
    auto repeats = [](const Stmt& stmt) { return stmt.id() != 0 || stmt.as<While>(); };
    return std::none_of(path.begin() + allocation + 1, path.begin() + position + 1, repeats) &&
           accessesWithin(function, path[position], buffer).size() == accesses.size();
  });
  requireSafeWhereUnwritten(function, path, elements, code, write, reads);

  Function inlined = function;
  inlined.body = replaceLoads(function.body, buffer, [&](const std::vector<Expr>& indices) {
    return substitute(code.to<Evaluate>().value, valuesAt(elements, indices));
  });
  requireInputsUnchanged(function, inlined, path, code, write, reads);
  edit.function = std::move(inlined);
  removeWithBuffer(edit, block, buffer);
}

}  // namespace tirc

// TVM writes several reductions in one block as bindings followed by stores. Where each is a plain fold of
// its own, they become plain stores, which later passes can keep in registers and combine across lanes:
//
//   s = S[i] + x                       S[i] = S[i] + x
//   q = Q[i] + x * x          =>       Q[i] = Q[i] + x * x
//   S[i] = s; Q[i] = q

#include <llvm/ADT/STLExtras.h>

#include "tirc/compiler/lower/accesses.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/analysis/reduction.h"

namespace tirc::lower {
namespace {

Stmt separate(const Stmt& stmt, const BufferSet& aliased) {
  std::optional<Update> update = stmt.as<Let>() ? matchUpdate(stmt) : std::nullopt;
  BufferSet written;
  auto isApart = [&](const Store& store) {
    return !aliased.contains(store.buffer) && written.insert(store.buffer).second;
  };
  if (!update || update->stores.size() < 2 || llvm::is_contained(update->ops, Op::Select) ||
      !llvm::all_of(update->stores, isApart)) {
    return mapChildren(stmt, [&](const Stmt& child) { return separate(child, aliased); });
  }
  return sequence({update->stores.begin(), update->stores.end()});
}

}  // namespace

Stmt separateUpdates(const Function& function, const PassContext& /*context*/) {
  return separate(function.body, aliasedBuffers(function));
}

}  // namespace tirc::lower

#pragma once

// A staging makes some blocks use a cache in place of a buffer, with copies between the two. The cache
// primitives only propose stagings; whether one keeps every value is decided here, once for all of them.

#include <optional>
#include <string>
#include <vector>

#include "tirc/schedule/primitives/buffer_rewrite.h"

namespace tirc {

/// One block beneath its loops. Until it is given a direction it stores each element of the buffer to itself,
/// which is the form in which legality is proved.
struct Copy {
  Stmt nest;
  NodeId block = 0;
  std::vector<Expr> cacheIndices;
  /// Among the statements of the staging's host.
  size_t position = 0;
};

struct Staging {
  Buffer buffer;
  Buffer cache;
  /// The statement for one run of which the cache lives, and the one beneath it that gains the copies.
  Path home;
  Path host;
  /// The blocks that use the cache.
  std::vector<NodeId> users;
  /// A user's index into the cache is `point` if that is set, and otherwise its old index less `origin`.
  std::vector<Expr> origin;
  std::optional<std::vector<Expr>> point;
  /// Set when a user depends on where the elements lie, so that the cache must be laid out as the buffer is.
  bool keepsStrides = false;

  std::optional<Copy> in;
  /// By construction it holds every element that the users write.
  std::optional<Copy> out;
  /// Whether `in` holds by construction what the users beneath the host read, and what the statements before
  /// it in the host write.
  bool inHoldsReads = false;
  bool inHoldsWrites = false;
};

/// Like `accessesWithin`, but a call that takes the buffer's address counts as touching what its block
/// declares: nothing else is known of it.
Accesses stagedAccesses(const Function& function, const Stmt& stmt, const Buffer& buffer);
/// Those that the users make beneath the host.
Accesses userAccesses(const Function& function, const Staging& staging);

/// A box that holds the part inside the buffer of `accesses`, which come from beneath `host`, as the
/// variables of `alsoOver` vary too. Where it moves with the loops outside, it keeps one size and may stick
/// out.
std::vector<Range> boxAround(const Function& function, const Path& host, const Buffer& buffer,
                             const Accesses& accesses, const Domain& alsoOver = {});
/// The predicate of a copy at `indices`, given `facts`: inside the buffer and, if `writes` is not null, just
/// where one of those stores. Null when it is true; nothing if it cannot be stated.
std::optional<Expr> copyGuard(const Facts& facts, const Buffer& buffer, const std::vector<Expr>& indices,
                              const Accesses* writes);
/// The body of a Copy's block.
Stmt selfCopy(const Buffer& buffer, const std::vector<Expr>& indices);

/// Every load sees the value that it saw before, and so does whatever follows the home.
std::optional<Conflict> findStagingHazard(const Function& function, const Staging& staging);
[[nodiscard]] Error stagingRefusal(const Function& function, const Staging& staging, const Conflict& conflict,
                                   std::string_view help);
void applyStaging(Edit& edit, const Staging& staging);

/// Builds a copy that passes its argument to `copyGuard`.
using CopyMaker = Callback<std::optional<Copy>(const Accesses* writes)>;
/// Gives the staging its copy out, with a guard if it would otherwise copy what was never written. Returns
/// the hazard that remains.
std::optional<Conflict> planCopyOut(const Function& function, Staging& staging, CopyMaker makeCopy);

}  // namespace tirc

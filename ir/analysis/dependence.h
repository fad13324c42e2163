#pragma once

// The shared legality questions. Each returns nothing when its condition is proved, and otherwise the
// accesses that stand in the way.

#include <optional>
#include <string>

#include "tirc/ir/analysis/access.h"

namespace tirc {

struct Conflict {
  Buffer buffer;
  Span first;
  Span second;
  /// False when the condition could be neither proved nor refuted.
  bool certain = false;
  /// With the witness, such as "iteration i = 0 writes `A[1]` and iteration i = 1 reads it".
  std::string description;
  /// Whether both sides belong to one reduction, which `rfactor` could take apart.
  bool isReduction = false;

  /// Adds the description and the two places to an error.
  Error explain(Error refusal, const Function& function) const;
};

/// How the instances of two accesses are related in one of the loops that they share.
enum class Direction : uint8_t { Any, Same, Different, Earlier, Later };

/// No instance of `a` touches an element that an instance of `b` touches, among the pairs whose shared loops,
/// from the outermost, are related as `directions` says (`Earlier`: a's iteration comes first; missing
/// entries are `Any`).
std::optional<Conflict> findOverlap(const Function& function, const Access& a, const Access& b,
                                    const std::vector<Direction>& directions);

/// No instance of `first` touches an element that a later instance of `second` touches, in one iteration of
/// the outermost `depth` loops.
std::optional<Conflict> findEarlierOverlap(const Function& function, const Access& first,
                                           const Access& second, size_t depth);

/// The number of loops, from the outermost, that are around both accesses.
size_t sharedDepth(const Access& a, const Access& b);

/// Each element that `read` touches is one that an instance of `writes` has written earlier in the same
/// iteration of the outermost `depth` loops. The accesses must come from one collection.
std::optional<Conflict> findUncoveredRead(const Function& function, const Access& read,
                                          const Accesses& writes, size_t depth);

/// `buffer` is scratch, all of `accesses` (its accesses in the whole function) are beneath `loop`, and each
/// iteration writes what it reads first. Each iteration can then have a copy of its own.
bool isPrivateTo(const Function& function, const Buffer& buffer, const Accesses& accesses, NodeId loop);

/// The loop at the end of `path` can run as its kind says: no two iterations of a parallel or vectorized loop
/// touch one element with either of them writing it, private buffers aside. The lanes of a vectorized loop
/// may meet in an update, which becomes a reduction across lanes.
std::optional<Conflict> findKindViolation(const Function& function, const Path& path);

/// Running a perfect nest of loops in another order keeps every dependence, except among the instances of one
/// update. `path` ends at the outermost loop, and `order` lists all the nest's loops, the new outermost
/// first.
std::optional<Conflict> findReversedDependence(const Function& function, const Path& path,
                                               const std::vector<NodeId>& order);

/// `read` sees each element's final value in this iteration of the outermost `depth` loops: no write to it
/// comes later, except by a producer that computes the same value again. `all` holds every access to its
/// buffer.
std::optional<Conflict> findUnsettledRead(const Function& function, const Access& read, const Accesses& all,
                                          size_t depth = 0);

/// An access that certainly runs and is outside its buffer, for every value of the symbolic sizes that lets
/// it run. Unlike the questions above, it reports only what is proved wrong.
std::optional<Conflict> findOutOfRange(const Function& function);

}  // namespace tirc

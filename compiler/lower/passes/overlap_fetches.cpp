// A tile that is loaded in one loop and worked on in others leaves the memory idle, and then waits for it. So
// its loops prefetch what the next tile will read and write, a little in each iteration:
//
//   for t:                               for t:
//     for j: m = max(m, X[t, j])    =>     for j: m = max(m, X[t, j])
//     for j: E[j] = exp(X[t, j] - m)       for j: prefetch(X[t + 1, j]); prefetch(Y[t, j]); E[j] = ..
//     for j: Y[t, j] = E[j] / s            for j: Y[t, j] = E[j] / s
//
// A loop that streams through memory by itself asks for its own lines, some iterations ahead.

#include <llvm/ADT/STLExtras.h>

#include <map>

#include "tirc/compiler/lower/dot.h"
#include "tirc/compiler/lower/footprint.h"
#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/analysis/cost.h"
#include "tirc/ir/build.h"

namespace tirc::lower {
namespace {

/// What must be in flight to cover the latency of the last-level cache. Main memory needs twice that.
constexpr int64_t kAheadBytes = 2048;
/// The bytes that arrive while one instruction runs.
constexpr double kBytesPerInstruction = 12;
/// A stream that takes less than this share of a tile's time is left to the hardware.
constexpr double kLeastShare = 0.05;
/// Prefetches that may stand together; and that may where the next loop inward would mostly repeat itself.
constexpr int64_t kBurst = 8;
constexpr int64_t kLongBurst = 32;

/// Lines that are a multiple of this apart share at most two sets of a first-level cache.
constexpr int64_t kSetBytes = 2048;

/// A top-level statement of a loop's body.
struct Phase {
  double instructions = 0;
  /// The loops down to its busiest vector code, which is where prefetches can go.
  std::vector<For> host;
  double hostInstructions = 0;
  double guestBytes = 0;
};

struct Stream {
  Footprint footprint;
  /// The first phase that touches it.
  size_t phase;
};

double instructionsIn(const Expr& expr) {
  if (expr.as<Load>()) return 0.5;
  if (!readsMemory(expr)) return 0;
  double count = instructionsFor(expr);
  for (const Expr& operand : expr.operands()) count += instructionsIn(operand);
  return count;
}

bool hasLoop(const Stmt& stmt, LoopKind kind) {
  return anyStmt(stmt,
                 [&](const Stmt& inner) { return inner.as<For>() && inner.to<For>().loopKind == kind; });
}

/// What a loop declares is out of scope at the top of its body, where prefetches go.
void addBuffersOfLoops(const Stmt& stmt, bool isInLoop, BufferSet& buffers) {
  if (const auto* view = stmt.as<DeclBuffer>(); view && isInLoop) buffers.insert(view->view);
  if (const auto* allocation = stmt.as<Allocate>(); allocation && isInLoop)
    buffers.insert(allocation->buffers.begin(), allocation->buffers.end());
  forEachChild(stmt,
               [&](const Stmt& child) { addBuffersOfLoops(child, isInLoop || stmt.as<For>(), buffers); });
}

void appendPhases(const Stmt& stmt, std::vector<Stmt>& phases) {
  if (stmt.as<Seq>() || stmt.as<Allocate>() || stmt.as<If>()) {
    forEachChild(stmt, [&](const Stmt& child) { appendPhases(child, phases); });
  } else {
    phases.push_back(stmt);
  }
}

class Overlapper {
 public:
  Overlapper(const Function& function, const Machine& machine)
      : machine_(machine), facts_(function), sampler_(function) {}

  Stmt run(const Stmt& body) {
    // Scratch memory is near the core that uses it, unless it passes from one parallel loop to another.
    BufferSet seen;
    BufferSet far;
    double bytes = 0;
    addBuffersOfLoops(body, false, seen);
    walk(body, [&](const Stmt& stmt) {
      const auto* allocation = stmt.as<Allocate>();
      if (allocation && !hasLoop(allocation->body, LoopKind::Parallel))
        seen.insert(allocation->buffers.begin(), allocation->buffers.end());
      forEachOwnAccess(stmt, [&](const Element& element, bool /*isWrite*/) {
        const Buffer& buffer = element.buffer;
        if (buffer.rank() != 1 || !seen.insert(buffer).second) return;
        auto size = static_cast<double>(sampler_.at(buffer->shape[0]).value_or(0) * buffer->type.bytes());
        bytes += size;
        if (size > static_cast<double>(machine_.l1Bytes) * 2) far.insert(buffer);
      });
    });
    // Data that stays in the cores' own caches from call to call has nothing to wait for.
    if (bytes <= 0.75 * static_cast<double>(machine_.l2Bytes * machine_.threads)) return body;
    aheadBytes_ = bytes * 2 > static_cast<double>(machine_.l3Bytes) ? 2 * kAheadBytes : kAheadBytes;
    visit(body, far);
    return rewrite(body, [&](const Stmt& stmt) {
      auto found = stmt.as<For>() ? prefetches_.find(stmt.id()) : prefetches_.end();
      if (found == prefetches_.end()) return stmt;
      auto [condition, guarded] = asGuarded(stmt.to<For>().body);
      found->second.push_back(guarded);
      return withBody(stmt.to<For>(), guardedBy(condition, sequence(found->second)));
    });
  }

 private:
  /// `far` holds the buffers that no loop around has taken care of.
  void visit(const Stmt& stmt, BufferSet far) {
    const auto* loop = stmt.as<For>();
    if (far.empty() || (loop && (isTileLoop(*loop) || loop->annotations.find(kPrefetchKey)))) return;
    if (loop) {
      outer_.push_back(*loop);
      if (hasLoop(loop->body, LoopKind::Vectorized)) serve(far);
    }
    forEachChild(stmt, [&](const Stmt& child) { visit(child, far); });
    if (loop) outer_.pop_back();
  }

  /// Adds up the instructions in `stmt`, and finds its far accesses.
  void survey(const Stmt& stmt, double times, std::vector<For>& inner, const BufferSet& far,
              std::vector<Phase>& phases, std::vector<Stream>& streams) const {
    Phase& phase = phases.back();
    forEachOwnAccess(stmt, [&](const Element& element, bool /*isWrite*/) {
      if (!far.contains(element.buffer)) return;
      std::optional<Footprint> footprint =
          footprintOf(element, outer_, inner, sampler_, machine_.cacheLineBytes);
      if (footprint && isVisible(*footprint)) addStream({*footprint, phases.size() - 1}, streams);
    });
    if (const auto* store = stmt.as<Store>())
      phase.instructions += times * (instructionsIn(store->value) + 0.5);
    if (const auto* binding = stmt.as<Let>()) phase.instructions += times * instructionsIn(binding->value);
    const auto* loop = stmt.as<For>();
    if (loop) inner.push_back(*loop);
    if (loop && loop->loopKind != LoopKind::Vectorized) times *= static_cast<double>(sampler_.tripsOf(*loop));
    double before = phase.instructions;
    forEachChild(stmt, [&](const Stmt& child) { survey(child, times, inner, far, phases, streams); });
    if (!loop) return;
    inner.pop_back();
    if (loop->loopKind == LoopKind::Vectorized && phase.instructions - before > phase.hostInstructions) {
      // The terms of a dot product must stay alone in their loop.
      auto canHost = [&](const For& around) {
        return around.min.is(0) && !around.annotations.find(kPrefetchKey) && !matchDotLoop(facts_, around);
      };
      phase.host.assign(inner.begin(), llvm::find_if_not(inner, canHost));
      phase.hostInstructions = phase.instructions - before;
    }
  }

  /// Whether its addresses can be written at the top of the loop's body.
  bool isVisible(const Footprint& footprint) const {
    auto isKnown = [&](const Var& var) {
      return llvm::is_contained(sampler_.sizes(), var) ||
             llvm::any_of(outer_, [&](const For& loop) { return loop.var == var; });
    };
    auto hasKnownStride = [&](const Footprint::Rows& rows) {
      return llvm::all_of(variablesOf(rows.stride), isKnown);
    };
    return llvm::all_of(variablesOf(footprint.start), isKnown) &&
           llvm::all_of(footprint.rows, hasKnownStride);
  }

  /// Of the accesses that move through a buffer together, the one in front meets new lines.
  void addStream(Stream stream, std::vector<Stream>& streams) const {
    const Footprint& ours = stream.footprint;
    for (Stream& other : streams) {
      if (other.footprint.buffer != ours.buffer || other.footprint.step != ours.step) continue;
      if (sampler_.at(ours.start - other.footprint.start) > 0) other.footprint = ours;
      return;
    }
    streams.push_back(std::move(stream));
  }

  /// Whether a loop further in moves steadily through the footprint, and so can look ahead by itself.
  bool streamsInside(const Footprint& footprint) const {
    int64_t elementBytes = footprint.buffer->type.bytes();
    if (!footprint.rows.empty() && footprint.rows.back().isRolled) return true;
    return footprint.innerStep * elementBytes >= machine_.cacheLineBytes &&
           (footprint.step == footprint.run || footprint.run * elementBytes >= 2 * aheadBytes_);
  }

  /// Many short rows cost more in addresses than they gain, and at some strides they evict each other.
  bool isWorthFetching(const Footprint& footprint) const {
    int64_t elementBytes = footprint.buffer->type.bytes();
    if (std::min(footprint.step, footprint.run) * elementBytes < machine_.cacheLineBytes) return false;
    if (footprint.elements() <= footprint.run * kBurst) return true;
    return footprint.run * elementBytes >= 4 * machine_.cacheLineBytes &&
           sampler_.at(footprint.rows[0].stride).value_or(0) * elementBytes % kSetBytes != 0;
  }

  /// Prefetches the streams that this loop is the best place for, and takes their buffers out of `far`.
  void serve(BufferSet& far) {
    std::vector<Stmt> parts;
    appendPhases(outer_.back().body, parts);
    std::vector<Phase> phases;
    std::vector<Stream> streams;
    double instructions = 0;
    for (const Stmt& part : parts) {
      std::vector<For> inner;
      phases.emplace_back();
      survey(part, 1, inner, far, phases, streams);
      instructions += phases.back().instructions;
    }
    for (const auto& [footprint, phase] : streams) {
      auto bytes = static_cast<double>(footprint.bytes());
      if (footprint.bytes() * 4 > machine_.l2Bytes) continue;
      bool hasOtherWork = llvm::any_of(phases, [&, own = &phases[phase]](const Phase& other) {
        return &other != own && other.hostInstructions * 8 > instructions &&
               other.hostInstructions * kBytesPerInstruction * 2 > bytes;
      });
      if (footprint.step != 0 && streamsInside(footprint) && !hasOtherWork && !footprint.isSweptAgain)
        continue;
      far.erase(footprint.buffer);
      if (!isWorthFetching(footprint) || bytes / kBytesPerInstruction < kLeastShare * instructions) continue;
      Phase& host = *llvm::max_element(phases, [&](const Phase& a, const Phase& b) {
        return a.hostInstructions / (a.guestBytes + bytes) < b.hostInstructions / (b.guestBytes + bytes);
      });
      host.guestBytes += bytes;
      bool isInTime = &host < &phases[phase] && footprint.bytes() >= aheadBytes_ && !host.host.empty();
      spread(footprint, isInTime ? 0 : ceilDiv(aheadBytes_, footprint.bytes()), host.host);
    }
  }

  /// Spreads the prefetches for the iteration `distance` ahead over the outer loops of `host`.
  void spread(const Footprint& footprint, int64_t distance, const std::vector<For>& host) {
    const For* place = &outer_.back();
    Expr start = substitute(footprint.start, place->var, place->var + distance);
    int64_t line = std::max<int64_t>(machine_.cacheLineBytes / footprint.buffer->type.bytes(), 1);
    int64_t share = footprint.elements();
    Expr counter = intImm(0, start.type());
    for (const For& loop : host) {
      int64_t next = ceilDiv(share, sampler_.tripsOf(loop));
      if (share <= line * (next * 4 < line ? kLongBurst : kBurst)) break;
      // The prefetches would run on for as long as the loop does.
      if (!loop.extent.constant() && !footprint.hasSymbolicSize) return;
      counter = counter * cast(start.type(), loop.extent) + cast(start.type(), loop.var);
      share = next;
      place = &loop;
    }
    if (share > line * kLongBurst) return;
    if (!footprint.rows.empty() && share >= footprint.run)
      share = ceilDiv(share, footprint.run) * footprint.run;
    for (int64_t offset = 0; offset < share; offset += line) {
      Expr element =
          load(footprint.buffer, {facts_.simplify(start + footprint.offsetOf(counter * share + offset))});
      prefetches_[place->id].emplace_back(Evaluate{call(Op::Prefetch, kInt32, {element})});
    }
  }

  const Machine& machine_;
  Facts facts_;
  Sampler sampler_;
  int64_t aheadBytes_ = 0;
  std::vector<For> outer_;
  /// By the loop whose body they start.
  std::map<NodeId, std::vector<Stmt>> prefetches_;
};

}  // namespace

Stmt overlapFetches(const Function& function, const PassContext& context) {
  // An index past the end could overflow a 32-bit address.
  if (context.machine.addressBits < 64) return function.body;
  return Overlapper(function, context.machine).run(function.body);
}

}  // namespace tirc::lower

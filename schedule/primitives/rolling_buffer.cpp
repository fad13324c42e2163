#include "tirc/schedule/primitives/rolling_buffer.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/analysis/recompute.h"
#include "tirc/ir/analysis/regions.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/primitives/block_nest.h"

namespace tirc {
namespace {

/// How a buffer rolls: `axis` is indexed modulo `size`, and the producer runs only where `isNew` holds.
struct Window {
  size_t axis = 0;
  int64_t size = 0;
  std::vector<Expr> isNew;
};

/// A dimension in which one tile of the producer shares `shared` elements with the tile before it.
struct Overlap {
  size_t axis = 0;
  /// The position among the producer's loops of the one that moves the tile.
  size_t loop = 0;
  Expr start;
  int64_t extent = 0;
  int64_t shared = 0;
  /// The place of an instance within its tile.
  Expr offset;
};

class Planner {
 public:
  Planner(const Edit& edit, const Path& producer, Buffer buffer)
      : edit_(edit),
        nest_(wholeNest(edit, producer)),
        buffer_(std::move(buffer)),
        all_(collectAccesses(edit.function)) {
    llvm::copy_if(all_, std::back_inserter(accesses_),
                  [&](const Access& access) { return access.buffer == buffer_; });
  }

  Window plan() {
    checkUses();
    std::vector<Overlap> overlaps = findOverlaps();
    const Overlap& rolling = *std::ranges::min_element(overlaps, {}, &Overlap::loop);
    checkReads(rolling);
    checkWindow(rolling);
    Window window{rolling.axis, rolling.extent};
    for (const Overlap& overlap : overlaps) {
      const For& loop = nest_.loops[overlap.loop];
      Expr isNew = either(lt(loop.var, loop.min + 1), le(overlap.shared, overlap.offset));
      if (wasComputedBefore(loop, logicalNot(isNew))) window.isNew.push_back(isNew);
    }
    return window;
  }

 private:
  Error refusal(std::string_view reason) const {
    return error("cannot-roll", "`{}` cannot be a rolling buffer: {}", buffer_->name, reason)
        .at(edit_.function.locate(nest_.block.span));
  }

  void checkUses() {
    const Block& block = nest_.block;
    if (parameterIndex(edit_.function, buffer_))
      throw refusal("it is a parameter, and the caller needs all of it");
    if (accesses_.empty() || !buffer_->strides.empty() ||
        llvm::is_contained(bufferUses(edit_.function.body).aliased, buffer_)) {
      throw refusal("it is reached through a view, a pointer or strides of its own")
          .help("roll it before `tensorize`");
    }
    for (const Access& access : all_) {
      bool isOurs = access.isUnder(block.id);
      if (!access.isWrite || isOurs == (access.buffer == buffer_) ||
          llvm::is_contained(block.allocations, access.buffer))
        continue;
      throw refusal(isOurs ? fmt::format("block `{}` writes `{}` too", block.name, access.buffer->name)
                           : "it has a second writer")
          .at(edit_.function.locate(access.span));
    }
    auto holdsAll = [&](const For& loop) {
      return llvm::all_of(accesses_, [&](const Access& a) { return a.isUnder(loop.id); });
    };
    auto isConsumer = [&](const Access& access) { return !access.isUnder(block.id); };
    tileLoops_ = llvm::find_if_not(nest_.loops, holdsAll) - nest_.loops.begin();
    if (tileLoops_ == 0 || llvm::none_of(accesses_, isConsumer)) {
      throw refusal("its producer and consumers share no loop")
          .help(
              fmt::format("tile the consumer, and move `{}` into a tile loop with `compute_at`", block.name));
    }
  }

  /// The farthest that the tile moves in one step of the loop, if that is less than its extent.
  std::optional<int64_t> strideOf(const Expr& start, const For& loop, int64_t extent) const {
    Facts facts = nest_.facts().assuming(lt(loop.min, loop.var));
    Expr step = start - substitute(start, loop.var, loop.var - 1);
    if (loop.extent.is(1) || !facts.prove(both(le(0, step), lt(step, extent)))) return std::nullopt;
    int64_t low = 0;
    for (int64_t high = extent - 1; low < high;) {
      int64_t middle = low + (high - low) / 2;
      if (facts.prove(le(step, middle))) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  std::vector<Overlap> findOverlaps() const {
    std::vector<Region> writes = inferRegions(nest_.block).writes;
    auto region = llvm::find_if(writes, [&](const Region& written) { return written.buffer == buffer_; });
    Domain inside = domainOf({nest_.loops.begin() + tileLoops_, nest_.loops.end()});
    std::vector<Overlap> overlaps;
    for (size_t axis = 0; region != writes.end() && axis < buffer_.rank(); ++axis) {
      const Range& range = region->ranges[axis];
      Expr first = nest_.overLoops(range.min);
      Bounds tile{relax(nest_.facts(), first, inside).low,
                  relax(nest_.facts(), first + nest_.overLoops(range.extent) - 1, inside).high};
      std::optional<int64_t> extent =
          tile.low && tile.high ? nest_.facts().simplify(tile.high - tile.low + 1).constant() : std::nullopt;
      size_t mover = tileLoops_;
      while (extent && mover > 0 && !uses(tile.low, nest_.loops[mover - 1].var)) --mover;
      if (!extent || mover == 0) continue;
      if (std::optional<int64_t> stride = strideOf(tile.low, nest_.loops[mover - 1], *extent)) {
        overlaps.push_back({axis, mover - 1, tile.low, *extent, *extent - *stride,
                            nest_.facts().simplify(first - tile.low)});
      }
    }
    if (overlaps.empty()) {
      throw refusal("successive tiles of it do not overlap")
          .help("nothing is computed twice, and lowering already shrinks the buffer to one tile");
    }
    return overlaps;
  }

  /// Each tile computes what it reads, and computes it as the tiles before it did.
  void checkReads(const Overlap& rolling) const {
    const Function& function = edit_.function;
    size_t depth = nest_.depth + rolling.loop;
    Accesses writes;
    llvm::copy_if(accesses_, std::back_inserter(writes), [](const Access& access) { return access.isWrite; });
    for (const Access& read : accesses_) {
      if (read.isWrite) continue;
      std::optional<Conflict> conflict = findUncoveredRead(function, read, writes, nest_.depth + tileLoops_);
      if (!conflict && !read.isUnder(nest_.block.id))
        conflict = findUnsettledRead(function, read, all_, depth);
      if (conflict)
        throw conflict->explain(refusal("a tile reads more than the finished values that it computes"),
                                function);
    }
    if (writes.front().allocationDepth > depth || !recomputesSameValues(function, all_, buffer_, depth)) {
      throw refusal("an element may get another value each time that it is computed");
    }
  }

  /// A tile's accesses stay in a window that never moves back, so a slot is reused only once its element is
  /// dead.
  void checkWindow(const Overlap& rolling) const {
    Expr start = contextOf(edit_.function, nest_.path).resolve(rolling.start);
    for (const Access& access : accesses_) {
      Expr index = access.indices[rolling.axis];
      if (access.nest.facts(Facts(edit_.function))
              .prove(contains({start, constantOf(rolling.extent, start.type())}, index)))
        continue;
      throw refusal(fmt::format("the index `{}` may leave the tile", toText(index)))
          .at(edit_.function.locate(access.span));
    }
  }

  /// Whether each instance for which `repeats` holds also ran in the previous iteration of the loop.
  bool wasComputedBefore(const For& loop, const Expr& repeats) const {
    if (llvm::any_of(nest_.loops, [&](const For& l) { return nest_.feedsReduce(l) && uses(repeats, l.var); }))
      return false;
    VarMap<Expr> previous{{loop.var, loop.var - 1}};
    Mapping before{.guard = nest_.block.predicate};
    for (const For& inner : llvm::drop_begin(nest_.loops, tileLoops_)) {
      Var var(inner.var.name(), inner.var.type());
      before.domain.push_back({var, {substitute(inner.min, previous), substitute(inner.extent, previous)}});
      previous[inner.var] = var;
    }
    std::vector<Expr> instance;
    for (const BlockIter& iter : nest_.block.iters) instance.push_back(iter.binding);
    before.results = substitute(instance, previous);
    before.guard = substitute(before.guard, previous);
    Expr tileRuns = boolImm(true);
    for (const For& tile : llvm::make_range(nest_.loops.begin(), nest_.loops.begin() + tileLoops_)) {
      tileRuns = both(tileRuns, substitute(contains(tile.range(), tile.var), previous));
    }
    Facts facts = nest_.facts().assuming(nest_.block.predicate).assuming(repeats);
    return static_cast<bool>(facts.prove(both(tileRuns, preimage(facts, before, instance).condition)));
  }

  const Edit& edit_;
  BlockNest nest_;
  Buffer buffer_;
  Accesses all_;
  Accesses accesses_;
  /// How many of the producer's loops are around all uses of the buffer.
  size_t tileLoops_ = 0;
};

/// Rewrites one index of every load and store of a buffer.
Stmt mapIndex(const Stmt& root, const Buffer& buffer, size_t axis, ExprRewriter change) {
  Stmt result = rewriteExprs(root, [&](const Expr& expr) {
    const auto* read = expr.as<Load>();
    if (!read || read->buffer != buffer) return expr;
    std::vector<Expr> operands = expr.operands();
    operands[axis] = change(operands[axis]);
    return withOperands(expr, std::move(operands));
  });
  return rewrite(result, [&](const Stmt& stmt) -> Stmt {
    if (!stmt.as<Store>() || stmt.to<Store>().buffer != buffer) return stmt;
    Store store = stmt.to<Store>();
    store.indices[axis] = change(store.indices[axis]);
    return store;
  });
}

/// A buffer that looks as if an earlier step rolled it.
struct Rolled {
  BlockRef producer;
  Buffer buffer;
  Window window;
};

/// Takes the window and the skipping out of a producer again, if it has that form.
std::optional<Rolled> unroll(Edit& edit, const BlockRef& producer) {
  Path path = edit.pathTo(producer);
  Block block = path.back().to<Block>();
  std::vector<Buffer> written = bufferUses(block.body).writes;
  if (written.size() != 1 || parameterIndex(edit.function, written.front())) return std::nullopt;
  Rolled rolled{producer, written.front()};
  Expr rest;
  for (const Expr& part : conjuncts(block.predicate)) {
    if (part.op() == Op::Or) {
      rolled.window.isNew.push_back(part);
    } else {
      rest = both(rest, part);
    }
  }
  block.predicate = rest;
  for (auto [axis, extent] : llvm::enumerate(rolled.buffer->shape)) {
    bool wrapsEverywhere = extent.constant().has_value();
    Stmt body = mapIndex(replaceAt(path, block), rolled.buffer, axis, [&](const Expr& index) {
      wrapsEverywhere =
          wrapsEverywhere && index.op() == Op::FloorMod && index[1].constant() == extent.constant();
      return wrapsEverywhere ? index[0] : index;
    });
    if (!wrapsEverywhere) continue;
    rolled.window.axis = axis;
    rolled.window.size = *extent.constant();
    edit.function.body = body;
    return rolled;
  }
  return std::nullopt;
}

/// The values in a rolled buffer come and go, which hides that a stage after it recomputes the same ones.
/// This is the program with the scope's other buffers unrolled, once rolling them is proved to give the same
/// program.
Edit withoutEarlierWindows(const Edit& edit, const Path& producer) {
  Edit plain = edit;
  std::vector<Rolled> earlier;
  for (const Stmt& block : childBlocks(scopeOf(producer).back())) {
    if (block.same(producer.back())) continue;
    if (std::optional<Rolled> rolled = unroll(plain, BlockRef(block.id()))) earlier.push_back(*rolled);
  }
  try {
    for (const Rolled& rolled : earlier) {
      Window again = Planner(plain, plain.pathTo(rolled.producer), rolled.buffer).plan();
      if (again.axis != rolled.window.axis || again.size != rolled.window.size ||
          !equal(again.isNew, rolled.window.isNew))
        return edit;
    }
  } catch (const Error&) {
    return edit;
  }
  return plain;
}

}  // namespace

void RollingBuffer::apply(Edit& edit) const {
  Path path = edit.pathTo(block);
  Edit plain = withoutEarlierWindows(edit, path);
  Window window = Planner(plain, plain.pathTo(block), buffer.buffer).plan();

  Block producer = path.back().to<Block>();
  for (const Expr& condition : window.isNew) producer.predicate = both(producer.predicate, condition);
  auto wrap = [&](const Expr& index) { return floorMod(index, window.size); };
  Stmt body = mapIndex(replaceAt(path, std::move(producer)), buffer.buffer, window.axis, wrap);
  body = rewrite(body, [&](const Stmt& stmt) -> Stmt {
    if (!stmt.as<Block>()) return stmt;
    Block user = stmt.to<Block>();
    std::vector<Var> wrapped;
    for (Region& region : llvm::concat<Region>(user.reads, user.writes)) {
      if (region.buffer != buffer.buffer) continue;
      Range& range = region.ranges[window.axis];
      llvm::append_range(wrapped, variablesOf(range.min));
      range =
          range.extent.is(1) ? pointAt(wrap(range.min)) : rangeOf(constantOf(window.size, range.min.type()));
    }
    // Instances along the rolling axis now share memory, so they no longer count as independent.
    for (BlockIter& iter : user.iters) {
      if (iter.kind == IterKind::Spatial && llvm::is_contained(wrapped, iter.var))
        iter.kind = IterKind::Opaque;
    }
    return user;
  });
  BufferNode fields = *buffer.buffer;
  fields.shape[window.axis] = constantOf(window.size, fields.shape[window.axis].type());
  edit.function.body = replaceBuffers(body, {{buffer.buffer, Buffer(std::move(fields))}});
}

}  // namespace tirc

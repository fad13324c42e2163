#include "tirc/codegen/emit/statements.h"

#include <llvm/Support/SaveAndRestore.h>

#include <algorithm>
#include <unordered_set>

#include "tirc/codegen/emit/expressions.h"
#include "tirc/codegen/emit/operators.h"

namespace tirc {
namespace {

constexpr std::string_view kDynamicAnnotation = "tirc.dynamic";
constexpr std::string_view kAutoVectorizeAnnotation = "tirc.auto_vectorize";
constexpr int kCacheLineBytes = 64;
constexpr int kMostNests = 24;

/// A constant extent, or the constant that a tile's `min(constant, rest)` usually is.
std::optional<int64_t> constantBound(const Expr& extent) {
  if (extent.op() != Op::Min) return extent.constant();
  return extent[1].constant() ? extent[1].constant() : extent[0].constant();
}

bool hasLoop(const Stmt& stmt) {
  bool found = stmt.as<For>() != nullptr;
  forEachChild(stmt, [&](const Stmt& child) { found = found || hasLoop(child); });
  return found;
}

class StmtEmitter {
 public:
  StmtEmitter(Builder& builder, Runtime& runtime, const Function& function)
      : builder_(builder),
        runtime_(runtime),
        function_(function),
        exprs_(builder, function),
        alignment_(std::max(kCacheLineBytes, builder.target().machine.vectorBytes)),
        thread_(builder.index(0)) {}

  void emitFunction(const Signature& signature, const Builder::Values& arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (signature.arguments[i].var) exprs_.bind(signature.arguments[i].var, arguments[i]);
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Argument& argument = signature.arguments[i];
      if (argument.role == Argument::Role::Buffer) placeParameter(argument, arguments[i]);
      if (argument.role == Argument::Role::Arena) placeArena(signature, argument, arguments[i]);
    }
    withScratch(function_.body, [&] { emit(function_.body); });
  }

 private:
  struct HeldScratch {
    Value memory;
    ScratchPlace place;
  };

  Value status(Status code) { return builder_.integer(static_cast<int>(code)); }

  void failIf(Value condition, Value code) {
    builder_.ifThen(condition, [&] { leaveWith(code); }, Likelihood::Rare);
  }

  void leaveWith(Value code) {
    for (const HeldScratch& held : held_) runtime_.release(held.memory, held.place);
    if (!taskStatus_) return builder_.leave(code);
    builder_.exchange(taskStatus_, code);
    canTaskFail_ = true;
    builder_.leave();
  }

  Value checkAlignment(Value pointer, int alignment) {
    if (alignment == 1) return pointer;
    failIf(ne(convert(builder_.indexType(), pointer) & (alignment - 1), 0), status(Status::Misaligned));
    return builder_.assumeAligned(pointer, alignment);
  }

  void placeParameter(const Argument& argument, Value pointer) {
    if (!argument.chunks) return exprs_.place(argument.buffer, {checkAlignment(pointer, argument.alignment)});
    if (argument.alignment > 1) {
      // A loop with no exit of its own takes one packet for each chunk.
      const DType index = builder_.indexType();
      const Value bits = builder_.stackSlot(index.bytes(), index.bytes());
      builder_.store(builder_.index(0), bits);
      builder_.forRange(builder_.index(0), exprs_.emitIndex(argument.chunks), [&](Value chunk) {
        const Value address = builder_.load(index, builder_.advance(pointer, chunk, kHandle));
        builder_.store(builder_.load(index, bits) | address, bits);
      });
      failIf(ne(builder_.load(index, bits) & (argument.alignment - 1), 0), status(Status::Misaligned));
    }
    exprs_.place(argument.buffer,
                 {.data = pointer, .isChunkTable = true, .chunkAlignment = argument.alignment});
  }

  void placeArena(const Signature& signature, const Argument& argument, Value pointer) {
    const Value arena = checkAlignment(pointer, argument.alignment);
    for (const auto& [buffer, offset] : signature.arenaOffsets) {
      exprs_.place(buffer, {builder_.advance(arena, builder_.index(offset))});
      placed_.insert(buffer->id);
    }
  }

  bool isOnHeap(const Buffer& buffer) const {
    return !placed_.contains(buffer->id) && (buffer->scope != "local" || !constantBytes(buffer));
  }

  bool runsOnTeam(const Stmt& stmt) const {
    return stmt.as<For>() && stmt.to<For>().loopKind == LoopKind::Parallel && runtime_.hasThreads() &&
           !taskStatus_;
  }

  /// The heap buffers that this thread allocates in `stmt` and whose sizes are known by now.
  void findScratch(const Stmt& stmt, std::vector<Buffer>& found) const {
    if (runsOnTeam(stmt)) return;
    const auto isUnknown = [&](const Expr& extent) {
      return readsMemory(extent) || anyNode(extent, [&](const Expr& node) {
               return node.as<VarNode>() && !exprs_.isBound(Var::from(node));
             });
    };
    if (const auto* allocate = stmt.as<Allocate>()) {
      for (const Buffer& buffer : allocate->buffers) {
        if (isOnHeap(buffer) && std::none_of(buffer->shape.begin(), buffer->shape.end(), isUnknown)) {
          found.push_back(buffer);
        }
      }
    }
    forEachChild(stmt, [&](const Stmt& child) { findScratch(child, found); });
  }

  void withScratch(const Stmt& stmt, Builder::Action body) {
    std::vector<Buffer> buffers;
    findScratch(stmt, buffers);
    withHeapBuffers(buffers, body);
  }

  /// Rounded up to the alignment. A size that no memory could hold stays too large instead of wrapping.
  Value bytesOf(const Buffer& buffer) {
    const int64_t limit = int64_t{1} << (builder_.indexType().bits == 64 && buffer.rank() == 1 ? 47 : 31);
    if (const auto bytes = constantBytes(buffer); bytes && *bytes < limit)
      return builder_.constant(kInt64, (*bytes + alignment_ - 1) & -alignment_);
    Value elements = builder_.constant(kInt64, 1);
    for (const Expr& extent : buffer->shape) {
      elements =
          minOf(elements * minOf(maxOf(convert(kInt64, exprs_.emit(extent)), 0), limit), int64_t{1} << 47);
    }
    return (elements * buffer->type.bytes() + (alignment_ - 1)) & -alignment_;
  }

  /// Runs `body` with the buffers side by side in one block of memory.
  void withHeapBuffers(const std::vector<Buffer>& buffers, Builder::Action body) {
    if (buffers.empty()) return body();
    Builder::Values offsets{builder_.constant(kInt64, 0)};
    for (const Buffer& buffer : buffers) offsets.push_back(offsets.back() + bytesOf(buffer));
    const ScratchPlace place{thread_, scratchDepth_++};
    const Value memory = runtime_.acquire(offsets.back(), place);
    failIf(eq(memory, 0), status(Status::NoMemory));
    builder_.assumeAligned(memory, alignment_);
    for (size_t i = 0; i < buffers.size(); ++i) {
      exprs_.place(buffers[i], {builder_.advance(memory, convert(builder_.indexType(), offsets[i]))});
      placed_.insert(buffers[i]->id);
    }
    held_.push_back({memory, place});
    body();
    held_.pop_back();
    --scratchDepth_;
    runtime_.release(memory, place);
  }

  void emitAllocate(const Allocate& allocate) {
    Builder::Values slots;
    std::vector<Buffer> onHeap;
    for (const Buffer& buffer : allocate.buffers) {
      if (isOnHeap(buffer)) {
        onHeap.push_back(buffer);
      } else if (!placed_.contains(buffer->id)) {
        const int64_t bytes = *constantBytes(buffer);
        slots.push_back(builder_.stackSlot(bytes, bytes >= alignment_ ? alignment_ : 32));
        exprs_.place(buffer, {.data = slots.back(), .stackBytes = bytes});
      }
    }
    builder_.whileAlive(slots, [&] { withHeapBuffers(onHeap, [&] { emit(allocate.body); }); });
  }

  void emitIteration(const For& loop, Value counter) {
    exprs_.bind(loop.var, convert(loop.var.type(), counter), convert(builder_.indexType(), counter));
    const llvm::SaveAndRestore inside(isOutermost_, false);
    emit(loop.body);
  }

  void emitLoop(const Stmt& stmt) {
    const For& loop = stmt.to<For>();
    const DType type = loop.var.type().bits > builder_.indexType().bits ? kInt64 : builder_.indexType();
    const Value begin = convert(type, exprs_.emit(loop.min));
    const Value extent = convert(type, exprs_.emit(loop.extent));
    if (runsOnTeam(stmt)) return builder_.ifThen(extent > 0, [&] { emitParallel(loop, begin, extent); });
    LoopHints hints{.vectorize = loop.annotations.integer(kAutoVectorizeAnnotation).value_or(0) != 0};
    hints.expectedTrips = constantBound(loop.extent).value_or(hints.expectedTrips);
    builder_.forRange(
        begin, withoutOverflow(Op::Add, begin, extent), [&](Value counter) { emitIteration(loop, counter); },
        hints);
  }

  void emitParallel(const For& loop, Value begin, Value extent) {
    const auto sharedSlot = [&](Value initial) {
      const Value slot = builder_.stackSlot(kCacheLineBytes, kCacheLineBytes);
      builder_.store(initial, slot);
      return slot;
    };
    const bool isDynamic = loop.annotations.integer(kDynamicAnnotation).value_or(0) != 0;
    const Value handedOut = isDynamic ? sharedSlot(extent.like(0)) : Value();
    const Value outcome = sharedSlot(status(Status::Ok));
    std::vector<HeldScratch> heldOutside = std::exchange(held_, {});
    taskStatus_ = outcome;
    canTaskFail_ = false;
    exprs_.setInTask(true);
    runtime_.runOnTeam([&](Value thread, Value threads) {
      thread_ = thread;
      builder_.ifThen(thread < extent, [&] {
        withScratch(loop.body, [&] {
          isDynamic ? takeOnDemand(loop, begin, extent, threads, handedOut)
                    : takeEqualRun(loop, begin, extent, threads);
        });
      });
    });
    exprs_.setInTask(false);
    thread_ = builder_.index(0);
    taskStatus_ = {};
    held_ = std::move(heldOutside);
    if (!canTaskFail_) return;
    const Value code = builder_.load(kInt32, outcome);
    failIf(ne(code, 0), code);
  }

  void takeEqualRun(const For& loop, Value begin, Value extent, Value threads) {
    const Value share = extent / threads;
    const Value spare = extent - share * threads;
    const Value extraBefore = minOf(thread_, spare);
    const Value first = begin + thread_ * share + extraBefore;
    const Value count = share + convert(share.type, thread_ < spare);
    builder_.forRange(first, first + count, [&](Value counter) { emitIteration(loop, counter); });
  }

  /// Each thread starts with the iteration of its own number, so its first costs no atomic operation.
  void takeOnDemand(const For& loop, Value begin, Value extent, Value threads, Value handedOut) {
    using Values = Builder::Values;
    const auto step = [&](const Values& state) {
      emitIteration(loop, begin + state[0]);
      return Values{builder_.fetchAdd(handedOut, extent.like(1)) + threads};
    };
    builder_.iterate({thread_}, [&](const Values& state) { return state[0] < extent; }, step);
  }

  void emitWhile(const While& loop) {
    const auto step = [&](const Builder::Values& state) {
      emit(loop.body);
      return state;
    };
    builder_.iterate(
        {}, [&](const Builder::Values&) { return castTo(kBool, exprs_.emit(loop.condition)); }, step);
  }

  void emitEvaluate(const Expr& value) {
    if (value.op() == Op::Return) return leaveWith(castTo(kInt32, exprs_.emit(value[0])));
    exprs_.emit(value);
  }

  /// Whether the statement needs nothing of the function around it but its values: no threads, no heap, and
  /// no way out.
  bool isSelfContained(const Stmt& stmt) const {
    bool isContained = true;
    walk(stmt, [&](const Stmt& inner) {
      const auto* allocate = inner.as<Allocate>();
      const auto* evaluate = inner.as<Evaluate>();
      isContained = isContained && !runsOnTeam(inner) && !inner.as<Assert>() &&
                    !(evaluate && evaluate->value.op() == Op::Return) &&
                    !(allocate &&
                      std::ranges::any_of(allocate->buffers, [&](auto& buffer) { return isOnHeap(buffer); }));
    });
    return isContained;
  }

  /// LLVM's time grows faster than a function does, so a long program's nests become functions of their own.
  void emitSequence(const Seq& sequence) {
    const bool isLong = isOutermost_ && std::ranges::count_if(sequence.stmts, hasLoop) > kMostNests;
    for (const Stmt& member : sequence.stmts) {
      if (!isLong || !hasLoop(member) || !isSelfContained(member)) {
        emit(member);
        continue;
      }
      const llvm::SaveAndRestore inside(isOutermost_, false);
      exprs_.setInTask(true);
      const Builder::Closure closure = builder_.outline([&] { emit(member); });
      exprs_.setInTask(false);
      builder_.call(closure.function, kVoid, {closure.data});
    }
  }

  void emit(const Stmt& stmt) {
    if (!stmt) return;
    match(
        stmt, [&](const Seq& sequence) { emitSequence(sequence); }, [&](const For&) { emitLoop(stmt); },
        [&](const Block&) { internalError("a block was not lowered"); },
        [&](const Store& store) { exprs_.emitStore(store); },
        [&](const If& branch) {
          builder_.ifElse(
              exprs_.emit(branch.condition), [&] { emit(branch.then); }, [&] { emit(branch.otherwise); });
        },
        [&](const Let& let) {
          exprs_.define(let.var, let.value);
          emit(let.body);
        },
        [&](const While& loop) { emitWhile(loop); },
        [&](const Assert& check) { failIf(~exprs_.emit(check.condition), status(Status::AssertionFailed)); },
        [&](const Evaluate& evaluate) { emitEvaluate(evaluate.value); },
        [&](const Allocate& allocate) { emitAllocate(allocate); },
        [&](const DeclBuffer& declaration) {
          exprs_.placeView(declaration.view, declaration.source);
          emit(declaration.body);
        },
        [&](const Attr& attr) { emit(attr.body); });
  }

  Builder& builder_;
  Runtime& runtime_;
  const Function& function_;
  ExprEmitter exprs_;
  int alignment_;
  /// Buffers that got their memory before their Allocate.
  std::unordered_set<NodeId> placed_;
  std::vector<HeldScratch> held_;
  int scratchDepth_ = 0;
  bool isOutermost_ = true;
  Value thread_;
  /// Inside a parallel loop, where a thread leaves the reason why it stopped.
  Value taskStatus_;
  bool canTaskFail_ = false;
};

}  // namespace

Value emitBody(Builder& builder, Runtime& runtime, const Function& function, const Signature& signature,
               const Builder::Values& arguments) {
  StmtEmitter(builder, runtime, function).emitFunction(signature, arguments);
  return builder.integer(static_cast<int>(Status::Ok));
}

}  // namespace tirc

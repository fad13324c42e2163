#include "tirc/codegen/builder/state.h"
#include "tirc/codegen/hexagon/backend.h"

namespace tirc::hexagon {
namespace {

/// Scratch memory up to this size is part of the object.
constexpr int64_t kLargestOwnBlock = int64_t{64} << 20;

/// One thread. A block of scratch memory whose size is known lies in the object, and serves one call at a
/// time. Any other comes from `malloc`, which a program need not have.
class HexagonRuntime : public Runtime {
 public:
  explicit HexagonRuntime(Builder& builder) : builder_(builder) {}

  void defineEntry(const FunctionHead& head, Builder::FunctionBody body) override {
    builder_.define(head, body);
  }

  Value acquire(Value bytes, const ScratchPlace& place) override {
    ownBlocks_.resize(place.depth + 1);
    ownBlocks_[place.depth] = {};
    const auto known = constantLanes(bytes);
    if (!known || known->front() > kLargestOwnBlock) return allocate(bytes);
    const std::string name = fmt::format("tirc.scratch{}", ownBlockCount_++);
    const OwnBlock own{builder_.global(name, std::max<int64_t>(known->front(), kVectorBytes)),
                       builder_.global(name + ".taken", 4)};
    llvm::cast<llvm::GlobalVariable>(own.memory.raw)->setAlignment(llvm::Align(kVectorBytes));
    ownBlocks_[place.depth] = own;
    return builder_.choose(
        eq(builder_.exchange(own.isTaken, builder_.integer(1)), 0), [&] { return own.memory; },
        [&] { return allocate(bytes); }, Likelihood::Usual);
  }

  void release(Value memory, const ScratchPlace& place) override {
    const auto free = [&] {
      builder_.call(optional("free"), kVoid, {builder_.load(kHandle, headerOf(memory))});
    };
    const OwnBlock& own = ownBlocks_[place.depth];
    if (!own.memory) return free();
    builder_.ifElse(
        eq(memory, own.memory), [&] { builder_.exchange(own.isTaken, builder_.integer(0)); }, free);
  }

  void finish() override {}

 private:
  struct OwnBlock {
    Value memory;
    Value isTaken;
  };

  /// The address of a function, which is null if the program lacks it.
  Value optional(const char* name) {
    llvm::Function* function = builder_.module().getFunction(name);
    if (!function) {
      function = llvm::Function::Create(llvm::FunctionType::get(builder_.state().ir.getVoidTy(), false),
                                        llvm::GlobalValue::ExternalWeakLinkage, name, builder_.module());
    }
    return {&builder_, function, kHandle};
  }

  /// Where the address that `malloc` gave is kept, just before the aligned memory.
  Value headerOf(Value memory) { return builder_.advance(memory, builder_.index(-1), kHandle); }

  Value allocate(Value bytes) {
    const auto none = [&] { return builder_.constant(kHandle, 0); };
    const Value malloc = optional("malloc");
    const Value block = builder_.choose(
        (bytes < (int64_t{1} << 31)) & ne(malloc, 0),
        [&] { return builder_.call(malloc, kHandle, {convert(kInt32, bytes + kVectorBytes)}); }, none);
    const auto align = [&] {
      const Value memory =
          builder_.advance(block, kVectorBytes - (convert(kInt32, block) & (kVectorBytes - 1)));
      builder_.store(block, headerOf(memory));
      return memory;
    };
    return builder_.choose(ne(block, 0), align, none);
  }

  Builder& builder_;
  /// For each depth of nesting, with nulls where the block is not the object's.
  std::vector<OwnBlock> ownBlocks_;
  int ownBlockCount_ = 0;
};

}  // namespace

std::unique_ptr<Runtime> makeRuntime(Builder& builder) { return std::make_unique<HexagonRuntime>(builder); }

}  // namespace tirc::hexagon

#include "tirc/codegen/hexagon/backend.h"

namespace tirc::hexagon {
namespace {

/// One thread, and scratch memory from `malloc`, which QuRT and Linux both have.
class HexagonRuntime : public Runtime {
 public:
  explicit HexagonRuntime(Builder& builder) : builder_(builder) {}

  void defineEntry(const FunctionHead& head, Builder::FunctionBody body) override { builder_.define(head, body); }

  /// The block's own address is kept just before the aligned memory.
  Value acquire(Value bytes, const ScratchPlace& /*place*/) override {
    const Value none = builder_.constant(kHandle, 0);
    const auto allocate = [&] {
      return builder_.call("malloc", kHandle, {convert(kUInt32, bytes + kVectorBytes)});
    };
    const Value block = builder_.choose(bytes < (int64_t{1} << 31), allocate, [&] { return none; });
    const auto align = [&] {
      const Value memory = builder_.advance(block, kVectorBytes - (convert(kInt32, block) & (kVectorBytes - 1)));
      builder_.store(block, blockAddress(memory));
      return memory;
    };
    return builder_.choose(ne(block, 0), align, [&] { return none; });
  }

  void release(Value memory, const ScratchPlace& /*place*/) override {
    builder_.call("free", kVoid, {builder_.load(kHandle, blockAddress(memory))});
  }

  void finish() override {}

 private:
  Value blockAddress(Value memory) { return builder_.advance(memory, builder_.index(-1), kHandle); }

  Builder& builder_;
};

}  // namespace

std::unique_ptr<Runtime> makeRuntime(Builder& builder) { return std::make_unique<HexagonRuntime>(builder); }

}  // namespace tirc::hexagon

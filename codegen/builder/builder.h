#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tirc/codegen/builder/value.h"
#include "tirc/codegen/target.h"
#include "tirc/ir/traverse.h"

namespace llvm {
class Module;
}

namespace tirc {

class Instructions;

/// How one load or store reaches memory.
struct MemoryAccess {
  /// A pointer, or a vector of them for a gather or scatter.
  Value address;
  int alignment = 1;
  /// Accesses of different classes never touch a byte that either writes. Class 0 may touch anything.
  int aliasClass = 0;
  /// Null when every lane is accessed. A load gives zero in the lanes that are off.
  Value mask;
};

struct FunctionParam {
  std::string name;
  DType type;
  bool isUnaliased = false;
};

enum class Linkage : uint8_t {
  Exported,
  Internal,
  /// Called by name from the code that LLVM generates, and invisible outside the object.
  Support,
};

struct FunctionHead {
  std::string name;
  DType result;
  std::vector<FunctionParam> params;
  Linkage linkage = Linkage::Internal;
  /// Uses only what every processor of the architecture has.
  bool isPortable = false;
};

enum class Likelihood : uint8_t { Even, Rare, Usual };

struct LoopHints {
  /// The register allocator favours the loops that it believes to run longest.
  int64_t expectedTrips = 100;
  /// Only a loop that asks for it is vectorized.
  bool vectorize = false;
};

/// Builds one LLVM module with structured control flow. Nothing that uses it needs LLVM's headers.
class Builder {
 public:
  using Action = Callback<void()>;
  using Values = std::vector<Value>;
  /// Gets the parameters and gives the result, which is null for void.
  using FunctionBody = Callback<Value(const Values&)>;

  explicit Builder(Target target);
  ~Builder();

  const Target& target() const { return target_; }
  const Instructions& instructions() const { return *instructions_; }
  llvm::Module& module();
  /// The signed integer that is as wide as a pointer.
  DType indexType() const { return indexType_; }

  Value constant(DType type, Literal number);
  Value constants(DType element, const std::vector<int64_t>& lanes);
  Value index(int64_t number) { return constant(indexType_, number); }
  Value integer(int32_t number) { return constant(kInt32, number); }

  /// The address of read-only bytes.
  Value constantData(std::string_view bytes);
  /// The address of memory that starts as zeros. A shared one is the same in all objects of a link.
  Value global(const std::string& name, int64_t bytes, bool isShared = false);
  /// The address of something that another object defines.
  Value external(const std::string& name);
  Value stackSlot(int64_t bytes, int alignment);
  /// Runs `body`, outside which the slots hold nothing.
  void whileAlive(const Values& slots, Action body);

  /// `pointer` advanced by `count` values of `type`; a vector of counts gives a vector of pointers.
  Value advance(Value pointer, Value count, DType type = kUInt8);
  Value load(DType type, const MemoryAccess& access);
  void store(Value value, const MemoryAccess& access);
  /// These two assume the alignment of one lane.
  Value load(DType type, Value address);
  void store(Value value, Value address);
  /// Reads a pointer from a table that the function never writes.
  Value chunkAddress(Value entry, int alignment, int aliasClass);
  /// Tells LLVM that a pointer is aligned, and gives it back.
  Value assumeAligned(Value pointer, int alignment);
  /// Atomic, and they give the old value.
  Value exchange(Value address, Value value);
  Value fetchAdd(Value address, Value value);
  /// Atomic, and ordered with nothing.
  Value loadShared(DType type, Value address);

  /// Calls an LLVM intrinsic. Where its signature is fixed, values of the right size are reinterpreted to
  /// fit. Gives null if LLVM has no such intrinsic for these types.
  Value tryIntrinsic(std::string_view name, DType result, const Values& arguments);
  Value intrinsic(std::string_view name, DType result, const Values& arguments);
  Value call(Value function, DType result, const Values& arguments);
  Value call(const std::string& name, DType result, const Values& arguments);
  /// Inline assembly with side effects that gives `results` 32-bit values.
  Values assembly(std::string_view text, std::string_view constraints, int results, const Values& arguments);

  void ifThen(Value condition, Action then, Likelihood likelihood = Likelihood::Even);
  void ifElse(Value condition, Action then, Action otherwise);
  /// Evaluates only the chosen arm.
  Value choose(Value condition, Callback<Value()> then, Callback<Value()> otherwise,
               Likelihood likelihood = Likelihood::Even);
  /// Counts from `begin` up to `end`.
  void forRange(Value begin, Value end, Callback<void(Value)> body, LoopHints hints = {});
  /// Runs `step` on the state for as long as `holds` does, and gives the last state.
  Values iterate(const Values& initial, Callback<Value(const Values&)> holds,
                 Callback<Values(const Values&)> step);
  /// Leaves the function. What is emitted after it in the same arm never runs.
  void leave(Value result = {});

  /// Defines a function, unless one of that name has been defined, and gives its address.
  Value define(const FunctionHead& head, FunctionBody body);
  bool isDefined(const std::string& name) const;
  /// Calls an internal function, which `body` defines on first use.
  Value callHelper(const std::string& name, DType result, const Values& arguments, FunctionBody body);

  struct Closure {
    Value function;
    Value data;
  };
  /// Emits `body` as a function `void(data)`. It may use the current function's values, which `data` carries.
  Closure outline(Action body);
  /// Has the loader call a function when it loads or unloads the object.
  void runAtLoad(Value function);
  void runAtUnload(Value function);

  struct State;
  State& state() { return *state_; }

 private:
  Target target_;
  std::unique_ptr<State> state_;
  std::unique_ptr<Instructions> instructions_;
  DType indexType_;
};

}  // namespace tirc

#pragma once

// Calls a compiled kernel in place on memory that belongs to another program, such as a Python array.

#include <map>
#include <span>
#include <string_view>
#include <unordered_map>

#include "tirc/compiler/run/arguments.h"
#include "tirc/compiler/run/executable.h"

namespace tirc {

/// What a caller gives for one parameter or size.
struct Operand {
  enum class Kind : uint8_t { Absent, Array, Integer, Real };

  Kind kind = Kind::Absent;
  bool isReadOnly = false;
  /// An array's type; uint64 for an integer that is too large for int64.
  DType type;
  /// The address of an array's first element.
  std::byte* data = nullptr;
  std::span<const int64_t> shape;
  /// Null for a dense row-major array.
  const int64_t* strides = nullptr;
  /// How many units of `strides` make one element, as a power of two.
  int strideShift = 0;
  Number number;

  /// Views the memory. Refuses strides that are not whole elements.
  Array array(std::string_view name) const;
};

/// The same memory, with a vector type's lanes as a last dimension. Operands may be given so.
Array withLanesAsAxis(Array array);

class Caller {
 public:
  /// A parameter, or after them a symbolic size.
  struct Slot {
    std::string name;
    DType type;
    bool isBuffer = false;
    bool isWritten = false;
    bool isConstant = false;
    /// Whether shapes or strides depend on it, so that the arrays can give it its value.
    bool isSize = false;
  };

  /// What follows from the operands' types, shapes and strides, whatever their addresses.
  struct Plan {
    Arguments forms;
    std::vector<int64_t> bytes;
    /// The arrays that stand for constant operands, in the form that the code takes.
    std::vector<Array> constants;
    std::vector<int64_t> kernelSizes;
  };

  /// `constants` has the values of the parameters that may be repacked, by position. They are copied.
  Caller(const Function& scheduled, const TargetChoice& target, const std::map<size_t, Array>& constants);

  const Executable& executable() const { return executable_; }
  const std::vector<Slot>& slots() const { return slots_; }
  size_t parameterCount() const { return executable_.signature().params.size(); }
  const std::map<size_t, Array>& constants() const { return constants_; }
  /// Refuses a name that is no parameter or size.
  size_t slotNamed(std::string_view name) const;
  /// The slot of each of `count` positional arguments, given the slots that keywords have filled. They are
  /// the parameters in order, or the inputs alone if there are just enough for those.
  void placePositional(size_t count, std::span<const Operand> operands, std::span<size_t> places) const;

  /// Checks one operand for each slot against the signature, and infers the sizes. Plans are remembered, so
  /// only one thread at a time may call this.
  std::shared_ptr<const Plan> plan(std::span<const Operand> operands);
  /// Checks the addresses and numbers, and runs. Every buffer but the constants must have its `data` by now.
  /// Any number of threads may call this at once.
  void run(const Plan& plan, std::span<const Operand> operands) const;

 private:
  using Key = std::vector<int64_t>;
  struct KeyHash {
    size_t operator()(const Key& key) const;
  };

  /// Makes `key_` describe the operands, and returns whether that changed it.
  bool updateKey(std::span<const Operand> operands);
  Plan makePlan(std::span<const Operand> operands);
  Array checkedArray(size_t slot, const Operand& operand) const;
  Number checkedNumber(size_t slot, const Operand& operand) const;
  void addConstants(Plan& plan);
  void checkMemory(const Plan& plan, std::span<const Operand> operands) const;

  Executable executable_;
  Kernel::Entry entry_;
  std::vector<Slot> slots_;
  std::map<size_t, Array> constants_;
  /// The packed constants, for each set of values of the sizes that packing depends on.
  std::map<Key, std::vector<Array>> packed_;
  std::unordered_map<Key, std::shared_ptr<const Plan>, KeyHash> plans_;
  Key key_;
  /// The plan for `key_`, if it has one.
  std::shared_ptr<const Plan> latest_;
};

}  // namespace tirc

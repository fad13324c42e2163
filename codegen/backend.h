#pragma once

// What an architecture supplies. Everything else in code generation is shared; target.cpp lists the backends.

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tirc/codegen/builder/builder.h"
#include "tirc/codegen/kernel.h"

namespace llvm {
class Pass;
}

namespace tirc {

/// `x = mantissa * 2^exponent` with a mantissa in [0.75, 1.5). Where `x` is not positive and finite, the sum
/// of the two is its logarithm.
struct SplitFloat {
  Value mantissa;
  Value exponent;
};

/// The integer constant that every lane of `expr` is, if there is one.
inline std::optional<int64_t> uniformConstant(const Expr& expr) {
  return expr.op() == Op::Broadcast ? expr[0].constant() : expr.constant();
}

/// Instruction selection: what a processor does better than the portable code. A null result leaves the work
/// to that code.
class Instructions {
 public:
  virtual ~Instructions() = default;

  /// A whole expression. `emit` gives the value of any other.
  virtual Value select(const Expr& /*expr*/, Callback<Value(const Expr&)> /*emit*/) const { return {}; }
  /// Op::WideningDot into 32-bit lanes.
  virtual Value dot(Value /*sum*/, Value /*a*/, Value /*b*/) const { return {}; }
  /// Op::Min or Op::Max of floats.
  virtual Value extremum(Op /*op*/, Value /*a*/, Value /*b*/) const { return {}; }
  /// A division or a maths function of float32 or float64, with `y` as its second operand if it has one.
  virtual Value maths(Op /*op*/, Value /*x*/, Value /*y*/) const { return {}; }
  virtual Value anyLane(Value /*mask*/) const { return {}; }
  /// Op::Floor, Ceil, Trunc or Round of a float32 or float64.
  virtual Value roundToWhole(Op /*op*/, Value /*x*/) const { return {}; }
  virtual std::optional<SplitFloat> splitFloat(Value /*x*/) const { return std::nullopt; }
  /// `x * 2^n`, where `n` is a whole float. Only for the types that `scales` accepts.
  virtual Value scale(Value /*x*/, Value /*n*/) const { return {}; }
  virtual bool scales(DType /*type*/) const { return false; }

  /// Whether `op` on this type is better as a loop over its lanes, because LLVM would write out each lane.
  virtual bool loopsOverLanes(Op /*op*/, DType /*type*/) const { return false; }
  /// Whether LLVM converts this float16 type to and from float32, or computes `op` on it, without a library.
  virtual bool convertsHalf(DType /*type*/) const { return false; }
  virtual bool computesHalf(Op /*op*/, DType /*type*/) const { return false; }
  /// Whether `mulAdd` rounds once.
  virtual bool fuses(DType /*type*/) const { return false; }
  /// Whether masked loads and stores of this type are instructions, and likewise gathers.
  virtual bool masksLoads(DType /*type*/) const { return false; }
  virtual bool masksStores(DType type) const { return masksLoads(type); }
  virtual bool gathers(DType /*type*/) const { return false; }
  /// How many registers of such elements `permute` picks from; 0 if there is no such instruction.
  virtual int permutedRegisters(DType /*element*/) const { return 0; }
  /// A register of the lanes of `table` that `positions` name.
  virtual Value permute(Value /*table*/, Value /*positions*/) const { return {}; }
};

/// Identifies a block of scratch memory among those that are alive together.
struct ScratchPlace {
  Value thread;
  int depth = 0;
};

/// The services that generated code needs from its surroundings, emitted into the same module.
class Runtime {
 public:
  virtual ~Runtime() = default;

  /// Defines a function that the user calls.
  virtual void defineEntry(const FunctionHead& head, Builder::FunctionBody body) = 0;
  /// Memory that is aligned for any vector, or a null pointer.
  virtual Value acquire(Value bytes, const ScratchPlace& place) = 0;
  virtual void release(Value memory, const ScratchPlace& place) = 0;
  virtual bool hasThreads() const { return false; }
  /// Runs `task(thread, threads)` on every thread of a team and waits for them.
  virtual void runOnTeam(Callback<void(Value, Value)> /*task*/) {}
  /// Called once, after the last function.
  virtual void finish() = 0;
};

/// Whether code is linked into the user's program or loaded into this process.
enum class Destination : uint8_t { File, Process };

struct CodeOptions {
  std::string cpu;
  std::string features;
  /// For every function.
  std::vector<std::pair<std::string, std::string>> attributes;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::vector<std::string> targetNames() const = 0;
  /// Nothing if the name belongs to another backend.
  virtual std::optional<Target> describe(std::string_view name) const = 0;
  virtual bool isEmulated() const = 0;
  virtual std::string whyNotRunnable(const Target& target) const = 0;

  /// Registers the architecture with LLVM. Called once.
  virtual void initializeLlvm() const = 0;
  virtual CodeOptions codeOptions(const Target& target, bool isPortable) const = 0;
  virtual std::unique_ptr<Instructions> makeInstructions(Builder& builder) const = 0;
  virtual std::unique_ptr<Runtime> makeRuntime(Builder& builder, Destination destination) const = 0;
  /// Rewrites the optimised module before LLVM selects instructions.
  virtual void refine(Builder& /*builder*/) const {}
  /// Whether to leave out one of LLVM's optional code generation passes, named as `llc -debug-pass` does.
  virtual bool skipsPass(std::string_view /*name*/) const { return false; }
  /// A new pass to run in place of one of them, or null.
  virtual llvm::Pass* replacementOf(std::string_view /*name*/) const { return nullptr; }
  /// The alignment in bytes that the function needs of a buffer parameter, beyond that of its elements.
  virtual int requiredAlignment(const Function& /*function*/, const Buffer& /*param*/) const { return 1; }

  /// The shared libraries beyond the C library that the functions' code calls, by their sonames.
  virtual std::vector<std::string> libraries(const std::vector<Function>& /*functions*/) const { return {}; }
  virtual std::unique_ptr<Kernel> load(const Function& function, const Target& target) const = 0;
};

}  // namespace tirc

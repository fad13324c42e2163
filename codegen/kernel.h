#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tirc/codegen/target.h"
#include "tirc/ir/function.h"
#include "tirc/ir/interpreter/array.h"

namespace tirc {

/// What a generated function returns. `T.ret(n)` returns `n` instead.
enum class Status : int {
  Ok = 0,
  NoMemory = -1,
  Misaligned = -2,
  MissingCpuFeatures = -3,
  AssertionFailed = -4,
};

/// A lowered function, compiled and ready to run. Destroying it frees the code and its scratch memory. Any
/// number of threads may call it at once.
class Kernel {
 public:
  /// Takes one slot for each parameter and then one for each symbolic size. A buffer's slot is its address.
  /// A scalar's slot points at a value of its type, and a size's at an int64_t.
  using Entry = int (*)(void** slots);

  /// Refuses a target that this machine cannot run.
  static std::unique_ptr<Kernel> compile(const Function& lowered, const Target& target);
  virtual ~Kernel() = default;

  /// Runs once on the arguments' memory, and throws an Error for any status but Ok.
  virtual void run(const Arguments& arguments) const = 0;
  /// The machine code itself, for calls that must cost nothing. Null on an emulated target.
  virtual Entry entry() const { return nullptr; }
  /// On an emulated target, the packets that one call executes. Leaves the arguments as they were.
  virtual std::optional<int64_t> countPackets(const Arguments& /*arguments*/) const { return std::nullopt; }
  /// One line for each way in which the code that `run` executes is not what `build` would give.
  virtual std::vector<std::string> caveats() const { return {}; }
};

/// The slots for `Kernel::Entry`. They point into `arguments`.
std::vector<void*> slotsOf(const Arguments& arguments);
/// Throws the Error that explains a status other than Ok.
void checkStatus(int status);

}  // namespace tirc

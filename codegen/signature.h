#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tirc/codegen/target.h"
#include "tirc/ir/function.h"

namespace tirc {

/// One argument of a generated C function.
struct Argument {
  enum class Role : uint8_t { Buffer, Scalar, Size, Arena };

  Role role{};
  std::string name;
  /// Null for the arena.
  Var var;
  Buffer buffer;
  bool isWritten = false;
  /// What the function checks on entry, in bytes; of each chunk, for a chunk table.
  int alignment = 1;
  /// For a chunk table, how many pointers it holds and how many elements each leads to.
  Expr chunks;
  Expr chunkElements;

  DType type() const { return role == Role::Buffer || role == Role::Arena ? kHandle : var.type(); }
};

/// The parameters in order, then the symbolic sizes and strides, then the VTCM arena if the function uses
/// one.
struct Signature {
  std::vector<Argument> arguments;
  std::vector<std::pair<Buffer, int64_t>> arenaOffsets;
  int64_t arenaBytes = 0;
};

/// Refuses a function whose VTCM buffers exceed the target's capacity.
Signature signatureOf(const Function& lowered, const Target& target);

/// The size of a buffer whose shape is constant.
std::optional<int64_t> constantBytes(const Buffer& buffer);

}  // namespace tirc

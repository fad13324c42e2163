#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tirc {

/// `None` is the operator of an expression that is not a call.
enum class Op : uint8_t {
  None,
#define TIRC_OP(enumerator, name, arity, syntax, aliases) enumerator,
#include "tirc/ir/ops.def"
#undef TIRC_OP
};

enum class OpSyntax : uint8_t {
  Infix,      ///< A Python operator, or `T.Name(a, b)`.
  Plain,      ///< `T.name(a, b)`
  TypeFirst,  ///< `T.name("dtype", a, b)`
  Own,        ///< TVM lacks it, so it is written `T.call_pure_extern("dtype", "tirc.name", a, b)`.
  Special,
};

struct OpInfo {
  std::string_view name;
  int arity;
  OpSyntax syntax;
  std::string_view aliases;
};

const OpInfo& opInfo(Op op);
/// Finds an operator by any of its spellings. One with `Own` syntax is spelled "tirc.name".
std::optional<Op> findOp(std::string_view spelling);
std::vector<std::string> opSpellings();

constexpr bool isComparison(Op op) { return op >= Op::Eq && op <= Op::Ge; }
/// Functions of floats that keep their argument's type.
constexpr bool isMaths(Op op) { return op >= Op::Abs && op <= Op::CopySign; }
/// Calls that may do more than compute a value from their operands.
constexpr bool hasEffects(Op op) {
  return op == Op::Return || op == Op::CallExtern || op == Op::CallLlvm || op >= Op::LoadMatrix;
}

}  // namespace tirc

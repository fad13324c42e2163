#pragma once

// Python's syntax as a plain tree. Kernels, schedule scripts and Python-form traces are all read from it.

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "tirc/ir/diagnostic.h"

namespace tirc::python {

inline constexpr size_t kMaxFileBytes = size_t{16} << 20;
/// The greatest height of a syntax tree. It bounds the recursion of everything that walks a program.
inline constexpr int kMaxNesting = 1000;

/// Each kind's comment lists its children. Those marked `?` may be null.
enum class Syntax : uint8_t {
  Name,     ///< `text`
  Integer,  ///< `integer`
  /// An integer in [2^63, 2^64), with its bit pattern in `integer`.
  Unsigned,
  Float,   ///< `real`
  String,  ///< `text`, decoded
  Bool,    ///< `integer`
  None,
  FormatString,   ///< String and FormatField parts
  FormatField,    ///< value; `text` is the specification after the colon
  Tuple,          ///< items
  List,           ///< items
  Dict,           ///< key?, value, key?, value, ...; no key means `**value`
  Attribute,      ///< object; `text`
  Subscript,      ///< object, index
  Slice,          ///< start?, stop?, step?
  Call,           ///< callee, arguments
  Keyword,        ///< value; `text`, which is empty for `**value`
  Starred,        ///< value
  Unary,          ///< operand; `op`
  Binary,         ///< left, right; `op`, comparisons, `and` and `or` included
  Chain,          ///< the Binary comparisons of `a < b < c`, which share their middle operands
  Conditional,    ///< condition, then, otherwise
  Lambda,         ///< List of Parameter, body
  Comprehension,  ///< element, Clause nodes; `integer` is 1 for a dict, whose element is a Dict
  Clause,         ///< target, iterable, conditions
  Parameter,      ///< annotation?, default?; `text`; `integer` counts its stars

  Suite,       ///< statements
  Expression,  ///< value
  Assign,      ///< value, targets
  Annotated,   ///< target, annotation, value?
  Augmented,   ///< target, value; `op`
  For,         ///< target, iterable, Suite
  While,       ///< condition, Suite
  If,          ///< condition, Suite, Suite?
  With,        ///< context, target?, Suite; several items are nested
  Def,         ///< List of decorators, List of Parameter, Suite, List of type parameters; `text`
  Class,       ///< List of decorators, Suite; `text`
  Return,      ///< value?
  Assert,      ///< condition, message?
  Import,      ///< Alias nodes
  Alias,       ///< String with the dotted path; `text` is the name that it binds, or "*"
  Pass,
  Break,
  Continue,
  /// Valid Python that tirc never evaluates, such as `try` or `yield`; `text` names it. Its children are
  /// the suites of a `try`.
  Other,
};

enum class Operator : uint8_t {
  // clang-format off
  Add, Sub, Mul, Div, FloorDiv, Mod, Pow, MatMul, ShiftLeft, ShiftRight, BitAnd, BitOr, BitXor,
  Eq, Ne, Lt, Le, Gt, Ge, In, NotIn, Is, IsNot, And, Or, Not, Negate, Plus, Invert,
  // clang-format on
};
std::string_view spelling(Operator op);

struct Node {
  Syntax kind{};
  Operator op{};
  uint16_t height = 1;
  Span span;
  std::string_view text;
  union {
    int64_t integer = 0;
    double real;
  };
  std::span<const Node* const> children;

  const Node& operator[](size_t index) const { return *children[index]; }
};

/// A parsed file, which owns its nodes.
struct Tree {
  Source source;
  /// A Suite.
  const Node* root = nullptr;
  /// Each comment, from its `#` to the end of its line.
  std::vector<Span> comments;
  std::shared_ptr<void> storage;

  std::string_view textOf(Span span) const {
    return std::string_view(source->text).substr(span.begin, span.end - span.begin);
  }
};

/// Takes UTF-8 with any line endings, with or without a byte order mark or a common indent.
Tree parse(Source source);

}  // namespace tirc::python

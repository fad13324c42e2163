#pragma once

#include <string>
#include <vector>

#include "tirc/ir/stmt.h"

namespace tirc {

/// A buffer parameter, whose `var` is its handle, or a scalar one, whose `buffer` is null.
struct Param {
  Var var;
  Buffer buffer;

  const std::string& name() const { return buffer ? buffer->name : var.name(); }
};

/// Function attributes are stored without TVM's `tir.` or `tirx.` prefix changing with the release: always
/// as `tir.`, and the printer writes the dialect's.
inline constexpr std::string_view kScheduledAttr = "tir.is_scheduled";

struct Function {
  std::string name;
  std::vector<Param> params;
  Annotations attrs;
  /// The root block, if the function has blocks.
  Stmt body;
  bool isPrivate = false;
  /// The file that the spans in this function refer to.
  Source source;
  Span span;

  Location locate(Span where) const { return {source, where}; }
};

/// The variables in the parameters' shapes, strides and offsets that are not parameters themselves, in order
/// of first appearance. A compiled function takes them after its parameters.
std::vector<Var> symbolicSizes(const Function& function);
/// The position of the parameter that `buffer` is, if it is one.
std::optional<size_t> parameterIndex(const Function& function, const Buffer& buffer);

/// The TVM release whose spelling is read or written: 0.19 is {19}.
struct Dialect {
  int release = 26;

  friend bool operator==(Dialect, Dialect) = default;
};

/// A computation, and an equivalent that `tensorize` puts in its place.
struct TensorIntrinsic {
  std::string name;
  Function description;
  Function implementation;
};

}  // namespace tirc

#pragma once

#include <memory>
#include <string>

#include "tirc/ir/text/parser.h"

namespace tirc::test {

inline Source sourceOf(std::string text) { return std::make_shared<SourceFile>("test.tir", std::move(text)); }

inline Module read(std::string text, const ParseOptions& options = {}) {
  return parseModule(sourceOf(std::move(text)), options);
}

/// The code of the error that `action` throws, or "accepted".
template <class Action>
std::string outcomeOf(Action action) {
  try {
    action();
    return "accepted";
  } catch (const Error& failure) {
    return failure.diagnostic().code;
  }
}

inline std::string repeated(std::string_view text, int count) {
  std::string result;
  for (int index = 0; index < count; ++index) result += text;
  return result;
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

/// A function around the lines of `body`.
inline std::string kernel(const std::string& body) {
  return "@T.prim_func(s_tir=True)\n"
         "def main(A: T.Buffer((16,), \"float32\"), N: T.Buffer((4, 16), \"int32\"), n: T.int32, x: "
         "T.float32,\n"
         "         b: T.int8, h: T.float16, w: T.int64, d: T.float64, u: T.uint32):\n    " +
         replaced(body, "\n", "\n    ") + "\n";
}

}  // namespace tirc::test

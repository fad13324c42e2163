#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tirc {

struct SourceFile {
  std::string path;
  std::string text;
};
using Source = std::shared_ptr<const SourceFile>;

/// A range of bytes in a source file. Nodes that a rewrite invented have an empty span.
struct Span {
  uint32_t begin = 0;
  uint32_t end = 0;

  explicit operator bool() const { return end != 0; }
};

struct Location {
  Source source;
  Span span;

  explicit operator bool() const { return source && span; }
};

struct Label {
  Location location;
  std::string text;
};

/// Why an input was refused. `code` is stable: users match on it, and docs/diagnostics.md lists each one.
struct Diagnostic {
  std::string code;
  std::string message;
  /// The first is the primary place. One without a location is shown as a note.
  std::vector<Label> labels;
  std::vector<std::string> notes;
  std::vector<std::string> helps;

  /// `file:line:column: error[code]: message`, then each labelled line with its carets.
  std::string render(bool colour = false) const;
};

/// The exception that carries a diagnostic: `throw error("code", "...").at(location).help("...")`.
class Error : public std::exception {
 public:
  Error(std::string_view code, std::string message);

  Error&& at(Location location, std::string text = {}) &&;
  Error&& note(std::string text) &&;
  /// Says what would work. Empty text adds nothing.
  Error&& help(std::string text) &&;

  Diagnostic& diagnostic() { return diagnostic_; }
  const Diagnostic& diagnostic() const { return diagnostic_; }
  const char* what() const noexcept override { return diagnostic_.message.c_str(); }

 private:
  Diagnostic diagnostic_;
};

/// `code` is always a string literal in kebab case, so that a test can find every code in the sources.
template <class... Args>
[[nodiscard]] Error error(std::string_view code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::vformat(format, fmt::make_format_args(args...))};
}

/// "did you mean `x`?" for the candidates closest to `name`, or nothing if none is close.
std::string suggestName(std::string_view name, const std::vector<std::string>& candidates);

/// Throws std::logic_error: a bug in tirc, never a fault in the input.
[[noreturn]] void internalError(std::string_view what, const char* file = __builtin_FILE(),
                                int line = __builtin_LINE());

}  // namespace tirc

#define TIRC_CHECK(condition) ((condition) ? void() : ::tirc::internalError("broken invariant: " #condition))

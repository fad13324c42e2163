#include "tirc/compiler/io/diff.h"

#include <fmt/core.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <span>
#include <vector>

namespace tirc {
namespace {

constexpr size_t kContext = 2;
/// Past this many pairs of changed lines, all of them count as replaced.
constexpr size_t kMaxPairs = size_t{1} << 24;

struct Line {
  char mark;
  llvm::StringRef text;
};
using Lines = std::span<const llvm::StringRef>;

llvm::SmallVector<llvm::StringRef> linesOf(llvm::StringRef text) {
  llvm::SmallVector<llvm::StringRef> lines;
  text.split(lines, '\n');
  if (lines.back().empty()) lines.pop_back();
  for (llvm::StringRef& line : lines) line.consume_back("\r");
  return lines;
}

/// Keeps a longest common subsequence.
void align(Lines a, Lines b, std::vector<Line>& script) {
  const size_t width = b.size() + 1;
  const bool searches = a.size() * b.size() <= kMaxPairs;
  std::vector<uint32_t> common(searches ? (a.size() + 1) * width : 0);
  for (size_t i = a.size(); searches && i-- > 0;) {
    for (size_t j = b.size(); j-- > 0;) {
      common[i * width + j] = a[i] == b[j] ? common[(i + 1) * width + j + 1] + 1
                                           : std::max(common[(i + 1) * width + j], common[i * width + j + 1]);
    }
  }
  for (size_t i = 0, j = 0; i < a.size() || j < b.size();) {
    if (i < a.size() && j < b.size() && a[i] == b[j]) {
      script.push_back({' ', a[i++]});
      ++j;
    } else if (j == b.size() ||
               (i < a.size() && (!searches || common[(i + 1) * width + j] >= common[i * width + j + 1]))) {
      script.push_back({'-', a[i++]});
    } else {
      script.push_back({'+', b[j++]});
    }
  }
}

std::vector<Line> editScript(Lines a, Lines b) {
  const size_t head = std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
  const size_t tail =
      std::mismatch(a.rbegin(), a.rend() - head, b.rbegin(), b.rend() - head).first - a.rbegin();
  std::vector<Line> script;
  for (const llvm::StringRef line : a.first(head)) script.push_back({' ', line});
  align(a.subspan(head, a.size() - head - tail), b.subspan(head, b.size() - head - tail), script);
  for (const llvm::StringRef line : a.last(tail)) script.push_back({' ', line});
  return script;
}

}  // namespace

std::string unifiedDiff(std::string_view before, std::string_view after, bool colour) {
  const std::vector<Line> script = editScript(linesOf(before), linesOf(after));
  const auto isShown = [&](size_t at) {
    return std::any_of(script.begin() + (at - std::min(at, kContext)),
                       script.begin() + std::min(script.size(), at + kContext + 1),
                       [](const Line& line) { return line.mark != ' '; });
  };
  std::string diff;
  size_t oldLine = 1;
  size_t newLine = 1;
  for (size_t at = 0; at < script.size(); ++at, ++oldLine, ++newLine) {
    const size_t oldStart = oldLine;
    const size_t newStart = newLine;
    std::string hunk;
    for (; at < script.size() && isShown(at); ++at) {
      const auto [mark, text] = script[at];
      oldLine += mark != '+';
      newLine += mark != '-';
      hunk += colour && mark != ' '
                  ? fmt::format("\x1b[{}m{}{}\x1b[0m\n", mark == '+' ? 32 : 31, mark, text.str())
                  : mark + text.str() + '\n';
    }
    if (!hunk.empty())
      diff +=
          fmt::format("@@ -{},{} +{},{} @@\n", oldStart, oldLine - oldStart, newStart, newLine - newStart) +
          hunk;
  }
  return diff;
}

}  // namespace tirc

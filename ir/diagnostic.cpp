#include "tirc/ir/diagnostic.h"

#include <algorithm>
#include <stdexcept>

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringRef.h"

namespace tirc {
namespace {

/// Generated kernels have lines of thousands of characters; only this many bytes are shown either side.
constexpr size_t kContextBytes = 80;

bool continuesCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

size_t characterCount(std::string_view text) {
  return text.size() - std::count_if(text.begin(), text.end(), continuesCharacter);
}

/// The line that holds the start of a span, cut at the span's ends.
struct Excerpt {
  size_t line = 0;
  std::string_view before;
  std::string_view marked;
  std::string_view after;

  explicit Excerpt(const Location& location) {
    std::string_view text = location.source->text;
    size_t begin = std::min<size_t>(location.span.begin, text.size());
    size_t lineBegin = text.substr(0, begin).rfind('\n') + 1;
    size_t lineEnd = std::min(text.find_first_of("\r\n", begin), text.size());
    size_t end = std::clamp<size_t>(location.span.end, begin, lineEnd);
    line = 1 + std::count(text.begin(), text.begin() + lineBegin, '\n');
    before = text.substr(lineBegin, begin - lineBegin);
    if (lineBegin == 0 && before.starts_with("\xEF\xBB\xBF")) before.remove_prefix(3);
    marked = text.substr(begin, end - begin);
    after = text.substr(end, lineEnd - end);
  }
};

std::string position(const Location& location) {
  Excerpt excerpt(location);
  return fmt::format("{}:{}:{}", location.source->path, excerpt.line, characterCount(excerpt.before) + 1);
}

/// Control characters would move the caret or drive the terminal.
std::string printable(std::string_view text) {
  std::string result(text);
  std::replace_if(result.begin(), result.end(), [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return result;
}

std::string head(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) return printable(text);
  while (bytes > 0 && continuesCharacter(text[bytes])) --bytes;
  return printable(text.substr(0, bytes)) + "...";
}

std::string tail(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) return printable(text);
  while (bytes > 0 && continuesCharacter(text[text.size() - bytes])) --bytes;
  return "..." + printable(text.substr(text.size() - bytes));
}

std::string paint(std::string_view text, std::string_view style, bool colour) {
  return colour ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : std::string(text);
}

std::string underlined(const Label& label, bool colour) {
  Excerpt excerpt(label.location);
  std::string before = tail(excerpt.before, kContextBytes);
  std::string marked = head(excerpt.marked, 2 * kContextBytes);
  std::string carets(std::max<size_t>(characterCount(marked), 1), '^');
  if (!label.text.empty()) carets += " " + label.text;
  return fmt::format("{:5} | {}{}{}\n      | {}{}\n", excerpt.line, before, marked,
                     head(excerpt.after, kContextBytes), std::string(characterCount(before), ' '),
                     paint(carets, "1;32", colour));
}

}  // namespace

std::string Diagnostic::render(bool colour) const {
  auto primary = std::find_if(labels.begin(), labels.end(), [](const Label& l) { return bool{l.location}; });
  std::string text =
      primary == labels.end() ? "" : paint(position(primary->location) + ":", "1", colour) + " ";
  text += fmt::format("{} {}\n", paint(fmt::format("error[{}]:", code), "1;31", colour), message);
  auto addLine = [&](std::string_view kind, const std::string& line) {
    if (!line.empty()) text += fmt::format("{} {}\n", paint(kind, "1;36", colour), line);
  };
  for (auto label = labels.begin(); label != labels.end(); ++label) {
    if (!label->location) continue;
    if (label != primary) text += fmt::format("  --> {}\n", position(label->location));
    text += underlined(*label, colour);
  }
  for (const Label& label : labels) {
    if (!label.location) addLine("note:", label.text);
  }
  for (const std::string& note : notes) addLine("note:", note);
  for (const std::string& help : helps) addLine("help:", help);
  return text;
}

Error::Error(std::string_view code, std::string message)
    : diagnostic_{.code = std::string(code), .message = std::move(message)} {}

Error&& Error::at(Location location, std::string text) && {
  diagnostic_.labels.push_back({std::move(location), std::move(text)});
  return std::move(*this);
}

Error&& Error::note(std::string text) && {
  if (!text.empty()) diagnostic_.notes.push_back(std::move(text));
  return std::move(*this);
}

Error&& Error::help(std::string text) && {
  if (!text.empty()) diagnostic_.helps.push_back(std::move(text));
  return std::move(*this);
}

std::string suggestName(std::string_view name, const std::vector<std::string>& candidates) {
  constexpr size_t kMostSuggestions = 3;
  unsigned best = name.size() < 3 ? 1 : std::max<unsigned>(2, name.size() / 3);
  std::vector<std::string> closest;
  for (const std::string& candidate : candidates) {
    unsigned distance = llvm::StringRef(name).edit_distance_insensitive(candidate, true, best + 1);
    if (distance > best || candidate == name || candidate.empty()) continue;
    if (distance < best) closest.clear();
    best = distance;
    if (closest.size() < kMostSuggestions && std::count(closest.begin(), closest.end(), candidate) == 0) {
      closest.push_back(candidate);
    }
  }
  return closest.empty() ? "" : fmt::format("did you mean `{}`?", llvm::join(closest, "` or `"));
}

void internalError(std::string_view what, const char* file, int line) {
  throw std::logic_error(fmt::format("{} ({}:{})", what, file, line));
}

}  // namespace tirc

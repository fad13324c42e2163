#include "tirc/schedule/trace/json_text.h"

#include <nlohmann/json.hpp>

#include "llvm/ADT/StringExtras.h"

namespace tirc {
namespace {

/// The position after the string whose opening quote is at `begin`.
size_t endOfString(std::string_view text, size_t begin) {
  size_t end = begin + 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

void appendStandardString(std::string& out, std::string_view literal) {
  for (size_t at = 0; at < literal.size(); ++at) {
    uint8_t byte = 0;
    if (literal[at] != '\\' || at + 1 == literal.size()) {
      out += literal[at];
    } else if (literal[at + 1] == 'x' && at + 3 < literal.size() &&
               llvm::tryGetHexFromNibbles(literal[at + 2], literal[at + 3], byte)) {
      out += byte < 0x80 ? fmt::format("\\u{:04x}", byte) : std::string(1, static_cast<char>(byte));
      at += 3;
    } else {
      out += literal.substr(at++, 2);
    }
  }
}

std::string standardised(std::string_view text) {
  std::string out;
  for (size_t at = 0; at < text.size();) {
    size_t length = 1;
    std::string_view rest = text.substr(at);
    if (rest.front() == '"') {
      length = endOfString(text, at) - at;
      appendStandardString(out, rest.substr(0, length));
    } else if (rest.starts_with("Infinity") || rest.starts_with("-Infinity") || rest.starts_with("NaN")) {
      length = rest.find_first_of(rest.front() == 'N' ? 'N' : 'y', 1) + 1;
      out += fmt::format("\"{}\"", rest.substr(0, length));
    } else {
      out += rest.front();
    }
    at += length;
  }
  return out;
}

}  // namespace

Json parseJson(std::string_view text, const Location& where) {
  Json value = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!value.is_discarded()) return value;
  try {
    return Json::parse(standardised(text));
  } catch (const Json::exception& failure) {
    Location place = where;
    if (const auto* syntax = dynamic_cast<const Json::parse_error*>(&failure); syntax && where) {
      place.span.end =
          std::clamp<size_t>(where.span.begin + syntax->byte, where.span.begin + 1, where.span.end);
      place.span.begin = place.span.end - 1;
    }
    // The library's message starts with its own idea of the position, and may end with raw input.
    llvm::StringRef reason = llvm::StringRef(failure.what()).split("; last read").first;
    reason = reason.contains(" - ") ? reason.split(" - ").second : "a number is out of range";
    throw error("bad-trace", "this is not valid JSON: {}", reason.str()).at(place);
  }
}

std::string jsonText(const Json& value) {
  if (!value.is_structured()) return value.dump(-1, ' ', false, Json::error_handler_t::replace);
  std::vector<std::string> parts;
  for (const auto& item : value.items()) {
    parts.push_back((value.is_object() ? jsonText(item.key()) + ": " : "") + jsonText(item.value()));
  }
  return value.is_object() ? "{" + llvm::join(parts, ", ") + "}" : "[" + llvm::join(parts, ", ") + "]";
}

std::vector<Span> bracketedSpans(std::string_view text, Span within) {
  std::vector<Span> spans;
  int depth = 0;
  for (uint32_t at = within.begin; at < within.end; ++at) {
    char letter = text[at];
    if (letter == '"') at = endOfString(text, at) - 1;
    if (letter == '[' || letter == '{') {
      if (depth == 0) spans.push_back({at, within.end});
      ++depth;
    } else if ((letter == ']' || letter == '}') && depth > 0) {
      --depth;
      if (depth == 0) spans.back().end = at + 1;
    }
  }
  return spans;
}

}  // namespace tirc

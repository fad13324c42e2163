#include "tirc/ir/text/lexer.h"

#include <algorithm>

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/ConvertUTF.h"

namespace tirc::python {
namespace {

constexpr int kTabWidth = 8;

/// In the order of `Operator`.
constexpr std::string_view kSpellings[] = {"+",  "-",   "*",  "/",  "//",     "%",  "**",     "@",
                                           "<<", ">>",  "&",  "|",  "^",      "==", "!=",     "<",
                                           "<=", ">",   ">=", "in", "not in", "is", "is not", "and",
                                           "or", "not", "-",  "+",  "~"};

Span spanOf(size_t begin, size_t end) { return {static_cast<uint32_t>(begin), static_cast<uint32_t>(end)}; }

bool endsLine(char c) { return c == '\n' || c == '\r'; }

/// Consumes one character of `text`; 0 if it is not UTF-8.
llvm::UTF32 takeCharacter(std::string_view& text) {
  const auto* begin = reinterpret_cast<const llvm::UTF8*>(text.data());
  const llvm::UTF8* next = begin;
  llvm::UTF32 character = 0;
  llvm::convertUTF8Sequence(&next, begin + text.size(), &character, llvm::strictConversion);
  text.remove_prefix(next - begin);
  return character;
}

void checkIsText(const Source& source) {
  std::string_view text = source->text;
  if (text.size() > kMaxFileBytes) {
    throw error("too-large", "{} has {} bytes, and the limit is {} MiB", source->path, text.size(),
                kMaxFileBytes >> 20);
  }
  size_t zero = text.find('\0');
  bool isWide = zero < 2 && text.size() > zero + 2 && text[zero + 2] == '\0';
  if (isWide || llvm::hasUTF16ByteOrderMark({text.data(), text.size()})) {
    throw error("encoding", "{} is UTF-16 or UTF-32 text", source->path).help("save it as UTF-8");
  }
  if (zero != std::string_view::npos) {
    throw error("encoding", "{} is not a text file: byte {} is zero", source->path, zero);
  }
  const auto* begin = reinterpret_cast<const llvm::UTF8*>(text.data());
  const llvm::UTF8* stop = begin;
  if (!llvm::isLegalUTF8String(&stop, begin + text.size())) {
    throw error("encoding", "the file is not UTF-8 text: it holds the byte 0x{:02X}", *stop)
        .at({source, spanOf(stop - begin, stop - begin)})
        .help("save it as UTF-8");
  }
}

/// Decodes the escape whose backslash `text` has just lost.
void appendEscape(std::string_view& text, std::string& result) {
  constexpr std::string_view kLetters = "\\'\"abfnrtv";
  constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
  char kind = text.front();
  if (size_t position = kLetters.find(kind); position != std::string_view::npos) {
    result += kMeanings[position];
    text.remove_prefix(1);
    return;
  }
  if (endsLine(kind)) {
    text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
    return;
  }
  size_t hexDigits = kind == 'x' ? 2 : kind == 'u' ? 4 : kind == 'U' ? 8 : 0;
  std::string_view digits = hexDigits != 0
                                ? text.substr(1, hexDigits)
                                : text.substr(0, std::min<size_t>(3, text.find_first_not_of("01234567")));
  unsigned character = 0;
  char bytes[UNI_MAX_UTF8_BYTES_PER_CODE_POINT];
  char* end = bytes;
  if (llvm::StringRef(digits).getAsInteger(hexDigits != 0 ? 16 : 8, character) ||
      !llvm::ConvertCodePointToUTF8(character, end)) {
    result += '\\';
    return;
  }
  result.append(bytes, end);
  text.remove_prefix(digits.size() + (hexDigits != 0 ? 1 : 0));
}

}  // namespace

std::string_view spelling(Operator op) { return kSpellings[static_cast<size_t>(op)]; }

bool isKeyword(std::string_view word) {
  return llvm::StringSwitch<bool>(word)
      .Cases({"False", "None", "True", "and", "as", "assert", "async", "await", "break"}, true)
      .Cases({"class", "continue", "def", "del", "elif", "else", "except", "finally", "for"}, true)
      .Cases({"from", "global", "if", "import", "in", "is", "lambda", "nonlocal", "not"}, true)
      .Cases({"or", "pass", "raise", "return", "try", "while", "with", "yield"}, true)
      .Default(false);
}

size_t nameCharacterBytes(std::string_view text) {
  if (text.empty()) return 0;
  if (llvm::isASCII(text.front())) return llvm::isAlnum(text.front()) || text.front() == '_' ? 1 : 0;
  // The blocks of spaces, quotes, dashes, signs and pictures, which pasted text brings in.
  constexpr std::pair<llvm::UTF32, llvm::UTF32> kNotLetters[] = {
      {0, 0xB4},        {0xB6, 0xBF},     {0xD7, 0xD7},     {0xF7, 0xF7},     {0x2000, 0x20FF},
      {0x2190, 0x2BFF}, {0x3000, 0x3004}, {0xFE00, 0xFE6F}, {0xFEFF, 0xFF20}, {0x1F000, 0x1FAFF}};
  std::string_view rest = text;
  llvm::UTF32 character = takeCharacter(rest);
  for (auto [first, last] : kNotLetters) {
    if (character >= first && character <= last) return 0;
  }
  return text.size() - rest.size();
}

std::string decodeString(std::string_view body, bool isRaw) {
  std::string result;
  while (!body.empty()) {
    char c = body.front();
    body.remove_prefix(body.starts_with("\r\n") ? 2 : 1);
    if (c == '\\' && !isRaw && !body.empty()) {
      appendEscape(body, result);
    } else {
      result += endsLine(c) ? '\n' : c;
    }
  }
  return result;
}

Lexer::Lexer(Source source) : source_(std::move(source)), text_(source_->text) {
  checkIsText(source_);
  if (text_.starts_with("\xEF\xBB\xBF")) at_ = 3;
}

Lexer::Lexer(Source source, Span field)
    : source_(std::move(source)),
      text_(std::string_view(source_->text).substr(0, field.end)),
      at_(field.begin),
      openBrackets_{field.begin - 1},
      atLineStart_(false) {}

Token Lexer::finish(TokenKind kind, size_t begin, Operator op) const {
  return {kind, op, spanOf(begin, at_), {text_.data() + begin, at_ - begin}};
}

void Lexer::fail(size_t begin, const std::string& message) const {
  throw error("syntax", "{}", message).at({source_, spanOf(begin, std::max(at_, begin + 1))});
}

void Lexer::skipComment() {
  size_t begin = at_;
  while (at_ < text_.size() && !endsLine(text_[at_])) ++at_;
  comments_.push_back(spanOf(begin, at_));
}

void Lexer::skipLineEnd() { at_ += peek() == '\r' && peek(1) == '\n' ? 2 : 1; }

void Lexer::skipBlanks() {
  for (;;) {
    char c = peek();
    if (c == ' ' || c == '\t' || c == '\f' || (endsLine(c) && !openBrackets_.empty())) {
      ++at_;
    } else if (c == '#') {
      skipComment();
    } else if (c == '\\') {
      size_t lineEnd = text_.find_first_not_of(" \t", at_ + 1);
      if (lineEnd == std::string_view::npos || !endsLine(text_[lineEnd])) return;
      at_ = lineEnd;
      skipLineEnd();
    } else {
      return;
    }
  }
}

void Lexer::measureIndent() {
  int column = 0;
  for (;;) {
    char c = peek();
    if (c == '#') {
      skipComment();
      continue;
    }
    if (c != ' ' && c != '\t' && c != '\f' && !endsLine(c)) break;
    column = c == ' ' ? column + 1 : c == '\t' ? (column / kTabWidth + 1) * kTabWidth : 0;
    ++at_;
  }
  // The outermost level is wherever the text puts it, so that text with a common indent reads as it is.
  if (indents_.empty()) indents_.push_back(column);
  if (at_ == text_.size()) column = 0;
  if (column > indents_.back()) {
    indents_.push_back(column);
    pendingIndents_ = 1;
  }
  for (; indents_.size() > 1 && column < indents_.back(); --pendingIndents_) indents_.pop_back();
  if (column > indents_.back()) fail(at_, "this line's indent matches no enclosing block");
  indents_.back() = column;
}

Token Lexer::next() {
  if (atLineStart_ && pendingIndents_ == 0) {
    measureIndent();
    atLineStart_ = at_ == text_.size();
    if (atLineStart_ && pendingIndents_ == 0) return finish(TokenKind::End, at_);
  }
  if (pendingIndents_ != 0) {
    bool isIndent = pendingIndents_ > 0;
    pendingIndents_ += isIndent ? -1 : 1;
    return finish(isIndent ? TokenKind::Indent : TokenKind::Dedent, at_);
  }
  skipBlanks();
  char c = peek();
  if (llvm::isAlpha(c) || c == '_' || !llvm::isASCII(c)) return readWord();
  if (llvm::isDigit(c) || (c == '.' && llvm::isDigit(peek(1)))) return readNumber();
  if (c == '"' || c == '\'') return readString(at_);
  if (c != '\0' && !endsLine(c)) return readSymbol();
  if (!openBrackets_.empty()) {
    at_ = openBrackets_.back();
    fail(at_, fmt::format("this `{}` is never closed: the text ends too early", peek()));
  }
  atLineStart_ = true;
  return finish(TokenKind::Newline, at_);
}

Token Lexer::readWord() {
  size_t begin = at_;
  for (;;) {
    while (llvm::isAlnum(peek()) || peek() == '_') ++at_;
    size_t bytes = llvm::isASCII(peek()) ? 0 : nameCharacterBytes(text_.substr(at_));
    if (bytes == 0) break;
    at_ += bytes;
  }
  if (at_ == begin) {
    std::string_view rest = text_.substr(at_);
    llvm::UTF32 character = takeCharacter(rest);
    at_ = text_.size() - rest.size();
    fail(begin, fmt::format("the character U+{:04X} can stand only in a string or a comment", character));
  }
  Token word = finish(TokenKind::Name, begin);
  if ((peek() == '"' || peek() == '\'') && word.text.size() <= 2 &&
      word.text.find_first_not_of("rRfFbBuU") == std::string_view::npos) {
    return readString(begin);
  }
  if (isKeyword(word.text)) word.kind = TokenKind::Keyword;
  return word;
}

Token Lexer::readNumber() {
  size_t begin = at_;
  bool isHex = peek() == '0' && llvm::toLower(peek(1)) == 'x';
  while (llvm::isAlnum(peek()) || peek() == '_' || peek() == '.') {
    bool startsExponent = !isHex && llvm::toLower(peek()) == 'e';
    ++at_;
    if (startsExponent && (peek() == '+' || peek() == '-')) ++at_;
  }
  return finish(TokenKind::Number, begin);
}

Token Lexer::readString(size_t begin) {
  bool isTriple = peek(1) == peek() && peek(2) == peek();
  std::string_view quote = text_.substr(at_, isTriple ? 3 : 1);
  at_ += quote.size();
  while (peek() != quote.front() || !text_.substr(at_).starts_with(quote)) {
    if (at_ == text_.size() || (!isTriple && endsLine(peek()))) fail(begin, "this string is never closed");
    if (peek() == '\\' && at_ + 1 < text_.size()) ++at_;
    skipLineEnd();
  }
  at_ += quote.size();
  return finish(TokenKind::String, begin);
}

Token Lexer::readBracket() {
  size_t begin = at_++;
  char c = text_[begin];
  if (c == '(' || c == '[' || c == '{') {
    openBrackets_.push_back(begin);
  } else if (openBrackets_.empty()) {
    fail(begin, fmt::format("this `{}` closes nothing", c));
  } else {
    uint32_t opening = openBrackets_.back();
    if (text_[opening] != (c == ')' ? '(' : c == ']' ? '[' : '{')) {
      throw error("syntax", "this `{}` does not match the `{}` that is open", c, text_[opening])
          .at({source_, spanOf(begin, at_)})
          .at({source_, {opening, opening + 1}}, "opened here");
    }
    openBrackets_.pop_back();
  }
  return finish(TokenKind::Punctuation, begin);
}

Token Lexer::readSymbol() {
  size_t begin = at_;
  char c = peek();
  switch (c) {
    case '(':
    case ')':
    case '[':
    case ']':
    case '{':
    case '}': return readBracket();
    case ',':
    case ';':
    case '~': ++at_; return finish(TokenKind::Punctuation, begin);
    case '.': at_ += peek(1) == '.' && peek(2) == '.' ? 3 : 1; return finish(TokenKind::Punctuation, begin);
    default: break;
  }
  if ((c == '-' && peek(1) == '>') || (c == ':' && peek(1) == '=')) {
    at_ += 2;
    return finish(TokenKind::Punctuation, begin);
  }
  // Of the operators that start alike, the longer comes later.
  for (int index = static_cast<int>(Operator::Ge); index >= 0; --index) {
    std::string_view symbol = kSpellings[index];
    auto op = static_cast<Operator>(index);
    bool isHalfOfShift = (op == Operator::Lt || op == Operator::Gt) && peek(1) == c;
    if (symbol.front() != c || (symbol.size() == 2 && symbol.back() != peek(1)) || isHalfOfShift) continue;
    at_ += symbol.size();
    bool augments = op < Operator::Eq && peek() == '=';
    if (augments) ++at_;
    return finish(augments ? TokenKind::Augmenter : TokenKind::Operator, begin, op);
  }
  ++at_;
  if (c == ':' || c == '=' || c == '!') return finish(TokenKind::Punctuation, begin);
  fail(begin, llvm::isPrint(c) ? fmt::format("`{}` can stand only in a string or a comment", c)
                               : fmt::format("the control character U+{:04X} cannot stand here", c));
}

}  // namespace tirc::python

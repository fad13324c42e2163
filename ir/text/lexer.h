#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tirc/ir/text/syntax.h"

namespace tirc::python {

enum class TokenKind : uint8_t {
  End,
  Newline,
  Indent,
  Dedent,
  Name,
  Keyword,
  Number,
  /// With its prefix and quotes.
  String,
  /// A symbol that can stand between two operands; `op` says which.
  Operator,
  /// `+=` and the like; `op` says which.
  Augmenter,
  Punctuation,
};

struct Token {
  TokenKind kind{};
  Operator op{};
  Span span;
  std::string_view text;
};

/// Hands out the tokens of a file one at a time.
class Lexer {
 public:
  /// Refuses a file that is too large or is not UTF-8 text.
  explicit Lexer(Source source);
  /// Reads the expression that starts at `begin` in an f-string's field.
  Lexer(Source source, Span field);

  Token next();
  std::vector<Span> takeComments() { return std::move(comments_); }

 private:
  char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  Token finish(TokenKind kind, size_t begin, Operator op = {}) const;
  [[noreturn]] void fail(size_t begin, const std::string& message) const;

  void skipComment();
  void skipLineEnd();
  void skipBlanks();
  void measureIndent();
  Token readWord();
  Token readNumber();
  Token readString(size_t begin);
  Token readBracket();
  Token readSymbol();

  Source source_;
  std::string_view text_;
  size_t at_ = 0;
  std::vector<int> indents_;
  /// Indent tokens still to give, or Dedent tokens if negative.
  int pendingIndents_ = 0;
  std::vector<uint32_t> openBrackets_;
  bool atLineStart_ = true;
  std::vector<Span> comments_;
};

bool isKeyword(std::string_view word);
/// The bytes of the letter, digit or underscore that starts `text`, or 0 if it starts with anything else.
size_t nameCharacterBytes(std::string_view text);
/// The text between a string's quotes, with its escapes replaced unless it is raw.
std::string decodeString(std::string_view body, bool isRaw);

}  // namespace tirc::python

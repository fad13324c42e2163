#include <algorithm>
#include <charconv>
#include <limits>
#include <utility>

#include "llvm/ADT/StringExtras.h"
#include "tirc/ir/text/syntax_parser.h"

namespace tirc::python {
namespace {

enum Precedence : uint8_t {
  NoneLevel,
  OrLevel,
  AndLevel,
  NotLevel,
  CompareLevel,
  BitOrLevel,
  BitXorLevel,
  BitAndLevel,
  ShiftLevel,
  SumLevel,
  ProductLevel
};

/// Of the token as an operator between two operands.
int precedenceOf(const Token& token) {
  if (token.kind == TokenKind::Keyword) {
    std::string_view word = token.text;
    if (word == "in" || word == "not" || word == "is") return CompareLevel;
    return word == "or" ? OrLevel : word == "and" ? AndLevel : NoneLevel;
  }
  if (token.kind != TokenKind::Operator) return NoneLevel;
  switch (token.op) {
    case Operator::Add:
    case Operator::Sub: return SumLevel;
    case Operator::ShiftLeft:
    case Operator::ShiftRight: return ShiftLevel;
    case Operator::BitAnd: return BitAndLevel;
    case Operator::BitOr: return BitOrLevel;
    case Operator::BitXor: return BitXorLevel;
    default: return token.op >= Operator::Eq ? CompareLevel : ProductLevel;
  }
}

std::optional<double> parseReal(std::string_view digits) {
  double value = 0;
  auto [end, status] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (end != digits.data() + digits.size()) return std::nullopt;
  if (status == std::errc()) return value;
  // Out of range, where Python gives infinity or zero.
  return digits.find('-') == std::string_view::npos ? std::numeric_limits<double>::infinity() : 0.0;
}

}  // namespace

bool SyntaxParser::startsExpression() const {
  switch (token_.kind) {
    case TokenKind::Name:
    case TokenKind::Number:
    case TokenKind::String: return true;
    case TokenKind::Keyword:
      return at("True") || at("False") || at("None") || at("not") || at("lambda") || at("await") ||
             at("yield");
    default: return at("(") || at("[") || at("{") || at("-") || at("+") || at("~") || at("*") || at("...");
  }
}

const Node* SyntaxParser::commaList(Rule item) {
  uint32_t begin = token_.span.begin;
  const Node* first = (this->*item)();
  if (!at(",")) return first;
  Mark start = markAfter(first, begin);
  while (accept(",") && (startsExpression() || (item == &SyntaxParser::sliceItem && at(":")))) {
    const Node* next = (this->*item)();
    stack_.push_back(next);
  }
  return close(Syntax::Tuple, start);
}

const Node* SyntaxParser::starredExpression() {
  uint32_t begin = token_.span.begin;
  return accept("*") ? make(Syntax::Starred, begin, {expression()}) : expression();
}

const Node* SyntaxParser::target() {
  uint32_t begin = token_.span.begin;
  const Node* node = accept("*") ? make(Syntax::Starred, begin, {postfix()}) : postfix();
  checkTarget(*node);
  return node;
}

const Node* SyntaxParser::expression() {
  Level level(*this);
  uint32_t begin = token_.span.begin;
  if (accept("lambda")) return make(Syntax::Lambda, begin, {parameters(":"), expression()});
  if (accept("yield")) {
    accept("from");
    if (startsExpression()) expressionList();
    return make(Syntax::Other, begin, {}, "`yield`");
  }
  const Node* value = operation(OrLevel);
  if (accept(":=")) return make(Syntax::Other, begin, {expression()}, "`:=`");
  if (!accept("if")) return value;
  const Node* condition = operation(OrLevel);
  expect("else");
  return make(Syntax::Conditional, begin, {condition, value, expression()});
}

const Node* SyntaxParser::operation(int lowestPrecedence) {
  uint32_t begin = token_.span.begin;
  const Node* left = nullptr;
  if (lowestPrecedence <= NotLevel && accept("not")) {
    Level level(*this);
    left = makeOperation(Syntax::Unary, Operator::Not, begin, {operation(NotLevel)});
  } else {
    left = unary();
  }
  for (int precedence = 0; (precedence = precedenceOf(token_)) >= lowestPrecedence;) {
    if (precedence == CompareLevel) {
      left = comparison(left, begin);
      continue;
    }
    Operator op = precedence == OrLevel ? Operator::Or : precedence == AndLevel ? Operator::And : token_.op;
    take();
    Level level(*this);
    left = makeOperation(Syntax::Binary, op, begin, {left, operation(precedence + 1)});
  }
  return left;
}

const Node* SyntaxParser::comparison(const Node* left, uint32_t begin) {
  Mark start{begin, stack_.size()};
  while (precedenceOf(token_) == CompareLevel) {
    Token symbol = take();
    Operator op = symbol.op;
    if (symbol.text == "is") op = accept("not") ? Operator::IsNot : Operator::Is;
    if (symbol.text == "in") op = Operator::In;
    if (symbol.text == "not") {
      expect("in");
      op = Operator::NotIn;
    }
    const Node* right = operation(CompareLevel + 1);
    stack_.push_back(makeOperation(Syntax::Binary, op, begin, {left, right}));
    left = right;
    begin = right->span.begin;
  }
  if (stack_.size() > start.firstChild + 1) return close(Syntax::Chain, start);
  const Node* only = stack_.back();
  stack_.pop_back();
  return only;
}

const Node* SyntaxParser::unary() {
  uint32_t begin = token_.span.begin;
  if (at("-") || at("+") || at("~") || at("await")) {
    Level level(*this);
    std::string_view sign = take().text;
    if (sign == "await") return make(Syntax::Other, begin, {unary()}, "`await`");
    Operator op = sign == "-" ? Operator::Negate : sign == "+" ? Operator::Plus : Operator::Invert;
    return makeOperation(Syntax::Unary, op, begin, {unary()});
  }
  const Node* base = postfix();
  if (!accept("**")) return base;
  Level level(*this);
  return makeOperation(Syntax::Binary, Operator::Pow, begin, {base, unary()});
}

const Node* SyntaxParser::postfix() {
  uint32_t begin = token_.span.begin;
  const Node* value = atom();
  while (at(TokenKind::Punctuation)) {
    if (accept(".")) {
      value = make(Syntax::Attribute, begin, {value}, expectName());
    } else if (accept("(")) {
      Mark start = markAfter(value, begin);
      pushUntil(")", &SyntaxParser::argument);
      value = close(Syntax::Call, start);
    } else if (accept("[")) {
      const Node* index = commaList(&SyntaxParser::sliceItem);
      if (!accept("]")) failExpecting("`,` or `]`");
      value = make(Syntax::Subscript, begin, {value, index});
    } else {
      break;
    }
  }
  return value;
}

void SyntaxParser::pushUntil(std::string_view closer, Rule item) {
  while (!accept(closer)) {
    const Node* next = (this->*item)();
    stack_.push_back(next);
    if (!accept(",") && !at(closer)) failExpecting(fmt::format("`,` or `{}`", closer));
  }
}

const Node* SyntaxParser::argument() {
  uint32_t begin = token_.span.begin;
  if (accept("**")) return make(Syntax::Keyword, begin, {expression()});
  const Node* value = starredExpression();
  if (at("for")) return comprehension(value, begin);
  if (value->kind != Syntax::Name || !accept("=")) return value;
  return make(Syntax::Keyword, begin, {expression()}, value->text);
}

const Node* SyntaxParser::sliceItem() {
  uint32_t begin = token_.span.begin;
  const Node* start = at(":") ? nullptr : starredExpression();
  if (!accept(":")) return start;
  const Node* stop = startsExpression() ? expression() : nullptr;
  const Node* step = accept(":") && startsExpression() ? expression() : nullptr;
  return make(Syntax::Slice, begin, {start, stop, step});
}

const Node* SyntaxParser::atom() {
  uint32_t begin = token_.span.begin;
  if (at(TokenKind::Name)) return make(Syntax::Name, begin, {}, take().text);
  if (at(TokenKind::Number)) return number();
  if (at(TokenKind::String)) return strings();
  if (at("(") || at("[")) return bracketed();
  if (at("{")) return braced();
  if (accept("None")) return make(Syntax::None, begin);
  if (accept("...")) return make(Syntax::Other, begin, {}, "`...`");
  if (!at("True") && !at("False")) failExpecting("an expression");
  bool value = take().text == "True";
  Node* node = make(Syntax::Bool, begin);
  node->integer = value;
  return node;
}

const Node* SyntaxParser::bracketed() {
  Level level(*this);
  Mark start = mark();
  bool isList = take().text == "[";
  std::string_view closer = isList ? "]" : ")";
  if (!at(closer)) {
    uint32_t begin = token_.span.begin;
    const Node* first = starredExpression();
    bool isComprehension = at("for");
    if (isComprehension) first = comprehension(first, begin);
    if ((isComprehension || !isList) && accept(closer)) return first;
    stack_.push_back(first);
    if (!accept(",") && !at(closer)) failExpecting(fmt::format("`,` or `{}`", closer));
  }
  pushUntil(closer, &SyntaxParser::starredExpression);
  return close(isList ? Syntax::List : Syntax::Tuple, start);
}

const Node* SyntaxParser::braced() {
  Level level(*this);
  Mark start = mark();
  take();
  bool isSet = false;
  Node* generated = nullptr;
  while (!accept("}")) {
    const Node* key = accept("**") ? nullptr : starredExpression();
    isSet = isSet || (key && !at(":"));
    const Node* value = !key || accept(":") ? expression() : key;
    if (at("for")) generated = comprehension(make(Syntax::Dict, start.begin, {key, value}), start.begin);
    stack_.insert(stack_.end(), {key, value});
    if (!accept(",") && !at("}")) failExpecting("`,` or `}`");
  }
  const Node* literal = close(isSet ? Syntax::Other : Syntax::Dict, start, "a set");
  if (!generated || isSet) return literal;
  generated->integer = 1;
  return generated;
}

Node* SyntaxParser::comprehension(const Node* element, uint32_t begin) {
  Mark start = markAfter(element, begin);
  while (at("for")) {
    Level level(*this);
    uint32_t clauseBegin = take().span.begin;
    Mark clause = markAfter(commaList(&SyntaxParser::target), clauseBegin);
    expect("in");
    do {
      const Node* part = operation(OrLevel);
      stack_.push_back(part);
    } while (accept("if"));
    stack_.push_back(close(Syntax::Clause, clause));
  }
  return close(Syntax::Comprehension, start);
}

const Node* SyntaxParser::parameters(std::string_view closer) {
  Mark start = mark();
  pushUntil(closer, closer == ":" ? &SyntaxParser::parameter<false> : &SyntaxParser::parameter<true>);
  stack_.erase(std::remove(stack_.begin() + start.firstChild, stack_.end(), nullptr), stack_.end());
  return close(Syntax::List, start);
}

template <bool kTakesAnnotation>
const Node* SyntaxParser::parameter() {
  uint32_t begin = token_.span.begin;
  if (accept("/")) return nullptr;
  int stars = accept("**") ? 2 : accept("*") ? 1 : 0;
  std::string_view name = stars == 1 && at(",") ? "" : expectName();
  const Node* annotation = kTakesAnnotation && accept(":") ? expression() : nullptr;
  Node* node = make(Syntax::Parameter, begin, {annotation, accept("=") ? expression() : nullptr}, name);
  node->integer = stars;
  return node;
}

const Node* SyntaxParser::number() {
  Token token = take();
  Node* node = make(Syntax::Integer, token.span.begin);
  std::string digits(token.text);
  std::erase(digits, '_');
  char base = digits.size() > 2 && digits[0] == '0' ? llvm::toLower(digits[1]) : '\0';
  int radix = base == 'x' ? 16 : base == 'o' ? 8 : base == 'b' ? 2 : 10;
  uint64_t value = 0;
  if (!llvm::StringRef(digits).drop_front(radix == 10 ? 0 : 2).getAsInteger(radix, value)) {
    node->integer = static_cast<int64_t>(value);
    if (node->integer < 0) node->kind = Syntax::Unsigned;
  } else if (std::optional<double> real = parseReal(digits)) {
    node->kind = Syntax::Float;
    node->real = *real;
  } else if (llvm::toLower(digits.back()) == 'j') {
    node->kind = Syntax::Other;
    node->text = "a complex number";
  } else {
    throw error("syntax", "this is not a number").at({source_, token.span});
  }
  return node;
}

const Node* SyntaxParser::strings() {
  Mark start = mark();
  bool isFormatted = false;
  std::string plain;
  while (at(TokenKind::String)) {
    Token token = take();
    size_t opening = token.text.find_first_of("'\"");
    llvm::StringRef prefix = token.text.substr(0, opening);
    std::string_view body = token.text.substr(opening);
    size_t quoteSize = body.size() >= 6 && body[1] == body[0] ? 3 : 1;
    body = body.substr(quoteSize, body.size() - 2 * quoteSize);
    bool isRaw = prefix.contains_insensitive('r');
    if (!prefix.contains_insensitive('f')) {
      plain += decodeString(body, isRaw);
      continue;
    }
    isFormatted = true;
    stack_.push_back(make(Syntax::String, start.begin, {}, keep(std::exchange(plain, {}))));
    pushFormatParts(body, isRaw, start.begin);
  }
  const Node* last = make(Syntax::String, start.begin, {}, keep(plain));
  if (!isFormatted) return last;
  stack_.push_back(last);
  return close(Syntax::FormatString, start);
}

void SyntaxParser::pushFormatParts(std::string_view body, bool isRaw, uint32_t begin) {
  auto offsetOf = [&](const char* place) { return static_cast<uint32_t>(place - source_->text.data()); };
  while (!body.empty()) {
    size_t brace = std::min(body.find_first_of("{}"), body.size());
    bool isDoubled = brace + 1 < body.size() && body[brace + 1] == body[brace];
    bool opensField = brace < body.size() && body[brace] == '{' && !isDoubled;
    std::string text = decodeString(body.substr(0, opensField ? brace : brace + 1), isRaw);
    stack_.push_back(make(Syntax::String, begin, {}, keep(text)));
    body.remove_prefix(std::min(body.size(), brace + (isDoubled ? 2 : 1)));
    if (!opensField) continue;

    Span rest{offsetOf(body.data()), offsetOf(body.data() + body.size())};
    SyntaxParser field(source_, Lexer(source_, rest), arena_, depth_ + 1);
    const Node* value = field.expressionList();
    body.remove_prefix(field.token_.span.begin - rest.begin);
    size_t length = 0;
    for (int open = 1; length < body.size(); ++length) {
      open += body[length] == '{' ? 1 : body[length] == '}' ? -1 : 0;
      if (open == 0) break;
    }
    if (length == body.size()) field.failExpecting("`}`");
    std::string_view specification = body.substr(0, length);
    if (specification.starts_with(':')) specification.remove_prefix(1);
    stack_.push_back(make(Syntax::FormatField, value->span.begin, {value}, specification));
    body.remove_prefix(length + 1);
  }
}

}  // namespace tirc::python

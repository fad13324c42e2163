#pragma once

#include <initializer_list>
#include <memory_resource>
#include <vector>

#include "tirc/ir/text/lexer.h"

namespace tirc::python {

/// Recursive descent over Python's grammar, with precedence climbing for operators.
class SyntaxParser {
 public:
  SyntaxParser(Source source, Lexer lexer, std::pmr::memory_resource& arena, int depth = 0);

  const Node* file();
  std::vector<Span> takeComments() { return lexer_.takeComments(); }

 private:
  /// Counts one level of recursion for as long as it lives.
  class Level {
   public:
    explicit Level(SyntaxParser& parser);
    ~Level() { --parser_.depth_; }

   private:
    SyntaxParser& parser_;
  };
  /// Where a node of many children starts: in the text, and on `stack_`.
  struct Mark {
    uint32_t begin;
    size_t firstChild;
  };

  Token take();
  bool at(TokenKind kind) const { return token_.kind == kind; }
  bool at(std::string_view text) const { return token_.text == text; }
  template <class What>
  bool accept(What what) {
    return at(what) && (take(), true);
  }
  void expect(std::string_view text);
  std::string_view expectName();
  [[noreturn]] void failExpecting(std::string_view what) const;
  [[noreturn]] void failNesting() const;

  Mark mark() const { return {token_.span.begin, stack_.size()}; }
  Mark markAfter(const Node* first, uint32_t begin);
  /// Makes a node of the children pushed since the mark.
  Node* close(Syntax kind, Mark start, std::string_view text = {});
  Node* make(Syntax kind, uint32_t begin, std::initializer_list<const Node*> children = {},
             std::string_view text = {});
  Node* makeOperation(Syntax kind, Operator op, uint32_t begin, std::initializer_list<const Node*> children);
  std::string_view keep(std::string_view text);

  // parse_expression.cpp
  using Rule = const Node* (SyntaxParser::*)();
  /// One item, or a Tuple if there is a comma.
  const Node* commaList(Rule item);
  const Node* expressionList() { return commaList(&SyntaxParser::starredExpression); }
  bool startsExpression() const;
  const Node* starredExpression();
  const Node* target();
  const Node* expression();
  const Node* operation(int lowestPrecedence);
  const Node* comparison(const Node* left, uint32_t begin);
  const Node* unary();
  const Node* postfix();
  /// Items between commas, and the closing bracket.
  void pushUntil(std::string_view closer, Rule item);
  const Node* argument();
  const Node* sliceItem();
  const Node* atom();
  const Node* bracketed();
  const Node* braced();
  Node* comprehension(const Node* element, uint32_t begin);
  const Node* parameters(std::string_view closer);
  /// Null for the `/` that ends the positional-only parameters.
  template <bool kTakesAnnotation>
  const Node* parameter();
  const Node* number();
  const Node* strings();
  void pushFormatParts(std::string_view body, bool isRaw, uint32_t begin);

  // syntax.cpp
  const Node* suite();
  void pushStatement();
  void pushSimpleStatements();
  const Node* simpleStatement();
  const Node* assignment();
  const Node* importStatement();
  std::string dottedName();
  const Node* ifStatement();
  const Node* loopStatement();
  const Node* withItems(uint32_t begin);
  const Node* definition();
  const Node* tryStatement();
  const Node* skipStatement(uint32_t begin, std::string_view name);
  void checkTarget(const Node& node) const;

  Source source_;
  Lexer lexer_;
  std::pmr::memory_resource& arena_;
  Token token_;
  /// Where the last token with any text ended.
  uint32_t end_ = 0;
  int depth_;
  std::vector<const Node*> stack_;
};

}  // namespace tirc::python

#include "tirc/ir/text/syntax.h"

#include <algorithm>
#include <utility>

#include "tirc/ir/text/syntax_parser.h"

namespace tirc::python {

Tree parse(Source source) {
  constexpr size_t kFirstChunkBytes = 32 << 10;
  auto arena = std::make_shared<std::pmr::monotonic_buffer_resource>(kFirstChunkBytes);
  SyntaxParser parser(source, Lexer(source), *arena);
  const Node* root = parser.file();
  return {std::move(source), root, parser.takeComments(), std::move(arena)};
}

SyntaxParser::SyntaxParser(Source source, Lexer lexer, std::pmr::memory_resource& arena, int depth)
    : source_(std::move(source)),
      lexer_(std::move(lexer)),
      arena_(arena),
      token_(lexer_.next()),
      depth_(depth) {}

SyntaxParser::Level::Level(SyntaxParser& parser) : parser_(parser) {
  if (++parser_.depth_ > kMaxNesting) parser_.failNesting();
}

Token SyntaxParser::take() {
  if (!token_.text.empty()) end_ = token_.span.end;
  return std::exchange(token_, lexer_.next());
}

void SyntaxParser::expect(std::string_view text) {
  if (!accept(text)) failExpecting(fmt::format("`{}`", text));
}

std::string_view SyntaxParser::expectName() {
  if (!at(TokenKind::Name)) failExpecting("a name");
  return take().text;
}

void SyntaxParser::failExpecting(std::string_view what) const {
  constexpr size_t kLongestShown = 40;
  bool endsFile = source_->text.find_first_not_of(" \t\r\n", token_.span.begin) == std::string::npos;
  std::string found = endsFile                             ? "the end of the file"
                      : at(TokenKind::Newline)             ? "the end of the line"
                      : at(TokenKind::Indent)              ? "a deeper indent"
                      : at(TokenKind::Dedent)              ? "the end of the block"
                      : token_.text.size() > kLongestShown ? "a long name or literal"
                                                           : fmt::format("`{}`", token_.text);
  throw error("syntax", "expected {}, but found {}", what, found)
      .at({source_, endsFile ? Span{end_, end_} : token_.span})
      .help(endsFile ? "the file may have been truncated" : "");
}

void SyntaxParser::failNesting() const {
  // A bracket or an indented block takes two of the parser's levels.
  throw error("too-large", "the text nests more than {} brackets and indented blocks, or {} operators",
              kMaxNesting / 2, kMaxNesting)
      .at({source_, token_.span});
}

SyntaxParser::Mark SyntaxParser::markAfter(const Node* first, uint32_t begin) {
  stack_.push_back(first);
  return {begin, stack_.size() - 1};
}

Node* SyntaxParser::close(Syntax kind, Mark start, std::string_view text) {
  std::pmr::polymorphic_allocator<> allocator(&arena_);
  auto* node = new (allocator.allocate_object<Node>())
      Node{.kind = kind, .span = {start.begin, std::max(start.begin, end_)}, .text = text};
  size_t count = stack_.size() - start.firstChild;
  if (count == 0) return node;
  const Node** children = allocator.allocate_object<const Node*>(count);
  std::copy_n(stack_.begin() + start.firstChild, count, children);
  stack_.resize(start.firstChild);
  node->children = {children, count};
  for (const Node* child : node->children) {
    if (child) node->height = std::max<int>(node->height, child->height + 1);
  }
  if (node->height > kMaxNesting) failNesting();
  return node;
}

Node* SyntaxParser::make(Syntax kind, uint32_t begin, std::initializer_list<const Node*> children,
                         std::string_view text) {
  Mark start{begin, stack_.size()};
  for (const Node* child : children) stack_.push_back(child);
  return close(kind, start, text);
}

Node* SyntaxParser::makeOperation(Syntax kind, Operator op, uint32_t begin,
                                  std::initializer_list<const Node*> children) {
  Node* node = make(kind, begin, children);
  node->op = op;
  return node;
}

std::string_view SyntaxParser::keep(std::string_view text) {
  auto* copy = static_cast<char*>(arena_.allocate(text.size() + 1, 1));
  std::copy(text.begin(), text.end(), copy);
  return {copy, text.size()};
}

const Node* SyntaxParser::file() {
  Mark start = mark();
  while (!at(TokenKind::End)) pushStatement();
  return close(Syntax::Suite, start);
}

const Node* SyntaxParser::suite() {
  Level level(*this);
  expect(":");
  Mark start = mark();
  if (!accept(TokenKind::Newline)) {
    pushSimpleStatements();
    return close(Syntax::Suite, start);
  }
  if (!accept(TokenKind::Indent)) failExpecting("an indented block");
  while (!accept(TokenKind::Dedent)) pushStatement();
  return close(Syntax::Suite, start);
}

void SyntaxParser::pushStatement() {
  const Node* compound = nullptr;
  if (at("for") || at("while")) {
    compound = loopStatement();
  } else if (at("with")) {
    compound = withItems(take().span.begin);
  } else if (at("if")) {
    compound = ifStatement();
  } else if (at("@") || at("def") || at("class")) {
    compound = definition();
  } else if (at("try")) {
    compound = tryStatement();
  } else if (at("async")) {
    compound = skipStatement(token_.span.begin, "`async`");
  } else if (at("match")) {
    // It is a keyword only before its subject, and otherwise a common name.
    size_t next = source_->text.find_first_not_of(' ', token_.span.end);
    bool hasSubject = next != std::string::npos && nameCharacterBytes({&source_->text[next], 1}) != 0;
    if (hasSubject) compound = skipStatement(token_.span.begin, "`match`");
  }
  if (compound) {
    stack_.push_back(compound);
  } else {
    pushSimpleStatements();
  }
}

void SyntaxParser::pushSimpleStatements() {
  do {
    const Node* statement = simpleStatement();
    stack_.push_back(statement);
  } while (accept(";") && !at(TokenKind::Newline));
  if (!accept(TokenKind::Newline)) failExpecting("the end of the line");
}

const Node* SyntaxParser::simpleStatement() {
  uint32_t begin = token_.span.begin;
  if (!at(TokenKind::Keyword)) return assignment();
  if (accept("pass")) return make(Syntax::Pass, begin);
  if (accept("break")) return make(Syntax::Break, begin);
  if (accept("continue")) return make(Syntax::Continue, begin);
  if (accept("return")) return make(Syntax::Return, begin, {startsExpression() ? expressionList() : nullptr});
  if (accept("assert"))
    return make(Syntax::Assert, begin, {expression(), accept(",") ? expression() : nullptr});
  if (at("import") || at("from")) return importStatement();
  if (at("raise") || at("del") || at("global") || at("nonlocal")) {
    std::string_view name = keep(fmt::format("`{}`", token_.text));
    while (!at(TokenKind::Newline) && !at(";")) take();
    return make(Syntax::Other, begin, {}, name);
  }
  return assignment();
}

void SyntaxParser::checkTarget(const Node& node) const {
  switch (node.kind) {
    case Syntax::Name:
    case Syntax::Attribute:
    case Syntax::Subscript: return;
    case Syntax::Starred:
    case Syntax::Tuple:
    case Syntax::List:
      for (const Node* item : node.children) checkTarget(*item);
      return;
    default: throw error("syntax", "this cannot be assigned to").at({source_, node.span});
  }
}

const Node* SyntaxParser::assignment() {
  Mark start = mark();
  if (!startsExpression()) failExpecting("a statement");
  const Node* first = expressionList();
  if (!at("=") && !at(":") && !at(TokenKind::Augmenter))
    return make(Syntax::Expression, start.begin, {first});
  checkTarget(*first);
  if (accept(":")) {
    return make(Syntax::Annotated, start.begin,
                {first, expression(), accept("=") ? expressionList() : nullptr});
  }
  if (at(TokenKind::Augmenter)) {
    Operator op = take().op;
    return makeOperation(Syntax::Augmented, op, start.begin, {first, expressionList()});
  }
  stack_.push_back(nullptr);
  const Node* last = first;
  while (accept("=")) {
    checkTarget(*last);
    stack_.push_back(last);
    last = expressionList();
  }
  stack_[start.firstChild] = last;
  return close(Syntax::Assign, start);
}

std::string SyntaxParser::dottedName() {
  std::string path(expectName());
  while (accept(".")) path.append(".").append(expectName());
  return path;
}

const Node* SyntaxParser::importStatement() {
  Mark start = mark();
  std::string package;
  bool isFrom = accept("from");
  if (isFrom) {
    while (accept(".") || accept("...")) package = "relative";
    if (!at("import")) package += dottedName();
    package += ".";
  }
  expect("import");
  bool isBracketed = accept("(");
  do {
    uint32_t begin = token_.span.begin;
    std::string name = accept("*") ? "*" : dottedName();
    std::string path = package + name;
    if (accept("as")) {
      name = expectName();
    } else if (!isFrom) {
      path = name = name.substr(0, name.find('.'));
    }
    const Node* alias = make(Syntax::Alias, begin, {make(Syntax::String, begin, {}, keep(path))}, keep(name));
    stack_.push_back(alias);
  } while (accept(",") && !at(")"));
  if (isBracketed) expect(")");
  return close(Syntax::Import, start);
}

const Node* SyntaxParser::ifStatement() {
  Level level(*this);
  uint32_t begin = take().span.begin;
  const Node* condition = expression();
  const Node* then = suite();
  const Node* otherwise = nullptr;
  if (at("elif")) {
    const Node* nested = ifStatement();
    otherwise = make(Syntax::Suite, nested->span.begin, {nested});
  } else if (accept("else")) {
    otherwise = suite();
  }
  return make(Syntax::If, begin, {condition, then, otherwise});
}

const Node* SyntaxParser::loopStatement() {
  Token keyword = take();
  uint32_t begin = keyword.span.begin;
  const Node* loop = nullptr;
  if (keyword.text == "while") {
    loop = make(Syntax::While, begin, {expression(), suite()});
  } else {
    const Node* targets = commaList(&SyntaxParser::target);
    expect("in");
    loop = make(Syntax::For, begin, {targets, expressionList(), suite()});
  }
  return accept("else") ? make(Syntax::Other, begin, {loop, suite()}, "a loop with `else`") : loop;
}

const Node* SyntaxParser::withItems(uint32_t begin) {
  Level level(*this);
  const Node* context = expression();
  const Node* name = accept("as") ? target() : nullptr;
  const Node* body = accept(",") ? make(Syntax::Suite, begin, {withItems(begin)}) : suite();
  return make(Syntax::With, begin, {context, name, body});
}

const Node* SyntaxParser::definition() {
  Mark start = mark();
  while (accept("@")) {
    const Node* decorator = expression();
    stack_.push_back(decorator);
    if (!accept(TokenKind::Newline)) failExpecting("the end of the line");
  }
  const Node* decorators = close(Syntax::List, start);
  if (at("async")) return skipStatement(start.begin, "`async`");
  bool isClass = accept("class");
  if (!isClass) expect("def");
  std::string_view name = expectName();
  const Node* typeParameters = accept("[") ? parameters("]") : close(Syntax::List, mark());
  if (isClass) {
    if (accept("(")) pushUntil(")", &SyntaxParser::argument);
    stack_.resize(start.firstChild);
    return make(Syntax::Class, start.begin, {decorators, suite()}, name);
  }
  expect("(");
  const Node* signature = parameters(")");
  if (accept("->")) expression();
  return make(Syntax::Def, start.begin, {decorators, signature, suite(), typeParameters}, name);
}

const Node* SyntaxParser::tryStatement() {
  Mark start = mark();
  do {
    take();
    accept("*");
    if (!at(":")) expressionList();
    if (accept("as")) expectName();
    const Node* body = suite();
    stack_.push_back(body);
  } while (at("except") || at("else") || at("finally"));
  return close(Syntax::Other, start, "`try`");
}

const Node* SyntaxParser::skipStatement(uint32_t begin, std::string_view name) {
  while (!accept(TokenKind::Newline)) take();
  for (int depth = 0; depth > 0 || at(TokenKind::Indent); take()) {
    depth += at(TokenKind::Indent) ? 1 : at(TokenKind::Dedent) ? -1 : 0;
  }
  return make(Syntax::Other, begin, {}, name);
}

}  // namespace tirc::python

#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tirc/ir/function.h"

namespace tirc {

/// Gives each variable and buffer a Python name that nothing else in scope has.
class NameTable {
 public:
  /// Null until it is declared.
  const std::string* find(NodeId id) const;
  const std::string& declare(NodeId id, std::string_view wanted);
  /// Declares it for the rest of the function, whatever scopes end.
  const std::string& declareForGood(NodeId id, std::string_view wanted);
  /// Spells it as `text`, which takes no name.
  void alias(NodeId id, std::string text) { names_[id] = std::move(text); }

  size_t beginScope() const { return scoped_.size(); }
  void endScope(size_t mark);

 private:
  struct Declaration {
    NodeId id;
    std::string stem;
    int suffix;
  };

  std::unordered_map<NodeId, std::string> names_;
  /// Each name in scope, with the highest n such that it is taken with every suffix from _1 to _n.
  std::unordered_map<std::string, int> taken_;
  std::vector<Declaration> scoped_;
};

/// A Python name that is as near `wanted` as can be, and hides nothing that TVMScript needs.
std::string identifierFor(std::string_view wanted);

class ExprPrinter {
 public:
  enum class Style : uint8_t {
    /// Own names, and integers bare.
    Message,
    /// Own names.
    Fragment,
    /// Distinct names, with a declaration for each.
    Function,
  };

  ExprPrinter(Dialect dialect, Style style) : dialect_(dialect), style_(style) {}

  /// `context` is the precedence below which the expression needs brackets.
  void print(const Expr& expr, int context = 0);
  void printList(const std::vector<Expr>& exprs);

  std::string out;

 protected:
  void printTuple(const std::vector<Expr>& exprs);
  /// `A[i, j]`
  void printElement(const Buffer& buffer, const std::vector<Expr>& indices, size_t count);
  void printRegion(const Region& region);
  void printEnd(const Range& range);
  void printValue(const AttrValue& value);
  void printAnnotations(const Annotations& annotations);
  void printName(const Buffer& buffer);
  void printType(DType type);
  bool isOldest() const { return dialect_.release < 12; }

  Dialect dialect_;
  Style style_;
  NameTable names_;
  /// Variables that were used without a declaration, and so need one at the top of the function.
  std::vector<Var> freeVariables_;

 private:
  void printConstant(const Expr& expr);
  void printVariable(const Var& var);
  void printLoad(const Expr& expr);
  void printCall(const Expr& expr, int context);
  bool printInfix(const Expr& expr, int context);
  bool printSpecial(const Expr& expr);
  std::string_view calleeOf(const Expr& expr) const;
};

}  // namespace tirc

#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tirc/ir/text/syntax.h"
#include "tirc/ir/text/value.h"

namespace tirc::python {

/// The names of a file, a call or a block. It views them, so their text must outlive it.
class Scope {
 public:
  explicit Scope(std::shared_ptr<Scope> parent)
      : source(parent ? parent->source : nullptr), parent_(std::move(parent)) {}

  /// In this scope or one around it. The pointer lasts until the next `set`.
  Value* find(std::string_view name);
  Value* findLocal(std::string_view name);
  void set(std::string_view name, Value value);
  std::vector<std::string> visibleNames() const;
  void clear();

  /// The file whose text is being evaluated.
  Source source;
  bool isCaptured = false;

 private:
  std::shared_ptr<Scope> parent_;
  std::vector<std::pair<std::string_view, Value>> entries_;
  /// Positions in `entries_`, once they are too many to scan.
  std::unordered_map<std::string_view, size_t> positions_;
};

/// A `def` or a lambda.
class Closure : public Object {
 public:
  Closure(const Node& function, std::shared_ptr<Scope> scope, Value defaults)
      : function(function),
        scope(std::move(scope)),
        source(this->scope->source),
        defaults(std::move(defaults)) {}

  std::string describe() const override { return "a function"; }
  Value call(const Call& call) const override;

  std::span<const Node* const> parameters() const { return function[isLambda() ? 0 : 1].children; }
  const Node& body() const { return function[isLambda() ? 1 : 2]; }
  bool isLambda() const { return function.kind == Syntax::Lambda; }
  /// A scope within `outer` that holds the call's arguments.
  std::shared_ptr<Scope> enter(const Call& call, std::shared_ptr<Scope> outer) const;

  const Node& function;
  std::shared_ptr<Scope> scope;
  Source source;
  /// A list with an item for each parameter.
  Value defaults;
};

/// Stands for a name whose definition failed, and fails again when it is used.
class DeferredError : public Object {
 public:
  explicit DeferredError(Error failure) : failure(std::move(failure)) {}
  std::string describe() const override { return "a value that tirc could not evaluate"; }

  Error failure;
};

/// Visits each name that running the statement may bind, or whose list or dict it may change.
void forEachChangedName(const Node& statement,
                        const std::function<void(std::string_view, bool isBound)>& visit);

}  // namespace tirc::python

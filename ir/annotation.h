#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tirc/ir/expr.h"

namespace tirc {

struct AttrValue;

/// Annotations of a loop or block, or a function's attributes, in order of key.
class Annotations {
 public:
  struct Entry;

  const AttrValue* find(std::string_view key) const;
  /// The value of an integer or bool entry.
  std::optional<int64_t> integer(std::string_view key) const;
  void set(std::string key, AttrValue value);
  /// Returns whether the key was there.
  bool erase(std::string_view key);

  bool empty() const;
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

struct AttrValue {
  std::variant<bool, int64_t, double, std::string, Expr, std::vector<AttrValue>, Annotations> value;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&value);
  }
  /// The value of an integer, a bool or a constant expression: `True` and `1` are one value.
  std::optional<int64_t> integer() const;
};

struct Annotations::Entry {
  std::string key;
  AttrValue value;
};

bool equal(const AttrValue& a, const AttrValue& b);
bool equal(const Annotations& a, const Annotations& b);

}  // namespace tirc

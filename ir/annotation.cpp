#include "tirc/ir/annotation.h"

#include <algorithm>

namespace tirc {
namespace {

template <class Entries>
auto lowerBound(Entries& entries, std::string_view key) {
  return std::partition_point(entries.begin(), entries.end(), [&](const auto& e) { return e.key < key; });
}

}  // namespace

const AttrValue* Annotations::find(std::string_view key) const {
  auto entry = lowerBound(entries_, key);
  return entry != entries_.end() && entry->key == key ? &entry->value : nullptr;
}

std::optional<int64_t> Annotations::integer(std::string_view key) const {
  const AttrValue* value = find(key);
  return value ? value->integer() : std::nullopt;
}

void Annotations::set(std::string key, AttrValue value) {
  erase(key);
  auto position = lowerBound(entries_, key);
  entries_.insert(position, Entry{std::move(key), std::move(value)});
}

bool Annotations::erase(std::string_view key) {
  return std::erase_if(entries_, [&](const Entry& entry) { return entry.key == key; }) != 0;
}

bool Annotations::empty() const { return entries_.empty(); }

std::optional<int64_t> AttrValue::integer() const {
  if (const auto* flag = as<bool>()) return *flag;
  if (const auto* number = as<int64_t>()) return *number;
  if (const auto* expr = as<Expr>()) return expr->constant();
  return std::nullopt;
}

bool equal(const AttrValue& a, const AttrValue& b) {
  if (a.integer() || b.integer()) return a.integer() == b.integer();
  if (a.value.index() != b.value.index()) return false;
  if (const auto* real = a.as<double>())
    return equal(floatImm(*real, kFloat64), floatImm(*b.as<double>(), kFloat64));
  if (const auto* text = a.as<std::string>()) return *text == *b.as<std::string>();
  if (const auto* expr = a.as<Expr>()) return equal(*expr, *b.as<Expr>());
  if (const auto* dictionary = a.as<Annotations>()) return equal(*dictionary, *b.as<Annotations>());
  const auto& left = *a.as<std::vector<AttrValue>>();
  const auto& right = *b.as<std::vector<AttrValue>>();
  return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [](const AttrValue& x, const AttrValue& y) { return equal(x, y); });
}

bool equal(const Annotations& a, const Annotations& b) {
  return std::equal(a.entries().begin(), a.entries().end(), b.entries().begin(), b.entries().end(),
                    [](const auto& x, const auto& y) { return x.key == y.key && equal(x.value, y.value); });
}

}  // namespace tirc

// Python's built-in functions, the parts of `math` that sizes are computed with, and common methods.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "tirc/ir/text/library.h"

namespace tirc::python {
namespace {

/// A call to a built-in, with checked access to its positional arguments.
struct Use {
  std::string_view name;
  const Call& call;

  size_t size() const { return call.positionalCount(); }
  const Value& operator[](size_t index) const {
    if (index >= size()) throw error("bad-argument", "`{}` needs at least {} arguments", name, index + 1);
    return call.arguments[index].value;
  }
  /// An argument that may be given by position or by name, or not at all.
  Value optional(size_t index, std::string_view keyword, const Value& fallback = {}) const {
    return index < size() ? (*this)[index] : call.keyword(keyword) ? *call.keyword(keyword) : fallback;
  }
  std::vector<Value> items(size_t index) const { return call.evaluator.itemsOf((*this)[index]); }
  Value apply(Operator op, const Value& a, const Value& b) const {
    return applyOperator(call.evaluator, op, a, b);
  }
  Value keyOf(const Value& item) const {
    const Value* key = call.keyword("key");
    return key && !key->isNone() ? call.evaluator.call(*key, {item}) : item;
  }
};

using Builtin = Value (*)(const Use&);

Value count(size_t size) { return {static_cast<int64_t>(size)}; }

Value wholeNumber(double value) {
  if (!(std::abs(value) < 0x1p63)) throw error("too-large", "{} is not a 64-bit integer", value);
  return {static_cast<int64_t>(value)};
}

Value range(const Use& use) {
  int64_t start = use.size() > 1 ? use[0].toInteger() : 0;
  int64_t stop = use[use.size() > 1 ? 1 : 0].toInteger();
  int64_t step = use.size() > 2 ? use[2].toInteger() : 1;
  if (step == 0) throw error("bad-argument", "a range's step cannot be zero");
  double length = (static_cast<double>(stop) - static_cast<double>(start)) / static_cast<double>(step);
  use.call.evaluator.spend(static_cast<int64_t>(std::clamp<double>(length, 0, kMaxSteps + 1)));
  std::vector<Value> items;
  for (__int128 value = start; step > 0 ? value < stop : value > stop; value += step) {
    items.push_back({static_cast<int64_t>(value)});
  }
  return makeList(std::move(items));
}

Value extreme(const Use& use) {
  std::vector<Value> items = use.size() == 1 ? use.items(0) : std::vector<Value>();
  for (size_t index = 0; use.size() > 1 && index < use.size(); ++index) items.push_back(use[index]);
  if (items.empty() && use.call.keyword("default")) return *use.call.keyword("default");
  if (items.empty()) throw error("bad-argument", "`{}` needs at least one value", use.name);
  bool isMin = use.name == "min";
  Value best = items.front();
  for (const Value& item : std::span(items).subspan(1)) {
    Value isBetter = use.apply(isMin ? Operator::Lt : Operator::Gt, use.keyOf(item), use.keyOf(best));
    if (isBetter.as<Expr>()) {
      best = {makeBinary(isMin ? Op::Min : Op::Max, best, item)};
      checkSize(*best.as<Expr>());
    } else if (isBetter.toBool()) {
      best = item;
    }
  }
  return best;
}

Value total(const Use& use) {
  bool isSum = use.name == "sum";
  Value result = use.optional(1, "start", {int64_t{isSum ? 0 : 1}});
  for (const Value& item : use.items(0))
    result = use.apply(isSum ? Operator::Add : Operator::Mul, result, item);
  return result;
}

Value sorted(const Use& use) {
  std::vector<std::pair<Value, Value>> keyed;
  for (const Value& item : use.items(0)) keyed.emplace_back(use.keyOf(item), item);
  Operator before = use.optional(use.size(), "reverse").toBool() ? Operator::Gt : Operator::Lt;
  std::ranges::stable_sort(
      keyed, [&](const auto& a, const auto& b) { return use.apply(before, a.first, b.first).toBool(); });
  std::vector<Value> items;
  for (auto& [key, item] : keyed) items.push_back(std::move(item));
  return makeList(std::move(items));
}

/// The rows of the arguments from `first` on, as far as the shortest goes.
std::vector<std::vector<Value>> zipped(const Use& use, size_t first) {
  std::vector<std::vector<Value>> rows;
  for (size_t index = first; index < use.size(); ++index) {
    std::vector<Value> column = use.items(index);
    rows.resize(index == first ? column.size() : std::min(rows.size(), column.size()));
    for (size_t row = 0; row < rows.size(); ++row) rows[row].push_back(std::move(column[row]));
  }
  return rows;
}

Value zipOrMap(const Use& use) {
  bool isZip = use.name == "zip";
  std::vector<Value> results;
  for (std::vector<Value>& row : zipped(use, isZip ? 0 : 1)) {
    results.push_back(isZip ? makeTuple(std::move(row)) : use.call.evaluator.call(use[0], row));
  }
  return makeList(std::move(results));
}

Value enumerate(const Use& use) {
  std::vector<Value> items = use.items(0);
  Value start = use.optional(1, "start", count(0));
  for (size_t index = 0; index < items.size(); ++index) {
    items[index] = makeTuple({use.apply(Operator::Add, start, count(index)), items[index]});
  }
  return makeList(std::move(items));
}

Value reduce(const Use& use) {
  std::vector<Value> items = use.items(1);
  if (use.size() > 2) items.insert(items.begin(), use[2]);
  Value result = items[positionIn(items.size(), 0)];
  for (const Value& item : std::span(items).subspan(1))
    result = use.call.evaluator.call(use[0], {result, item});
  return result;
}

Value toInt(const Use& use) {
  if (const auto* text = use[0].as<std::string>()) {
    int64_t value = 0;
    if (llvm::StringRef(*text).trim().getAsInteger(10, value))
      throw error("wrong-type", "\"{}\" is not an integer", *text);
    return {value};
  }
  return use[0].integer() ? Value{*use[0].integer()} : wholeNumber(use[0].toDouble());
}

Value toFloat(const Use& use) {
  const auto* text = use[0].as<std::string>();
  double value = text ? 0 : use[0].toDouble();
  if (text && !llvm::to_float(*text, value)) throw error("wrong-type", "\"{}\" is not a number", *text);
  return {value};
}

Value toDict(const Use& use) {
  auto dict = std::make_shared<Dict>();
  for (const Value& item : use.size() == 0 ? std::vector<Value>() : use.items(0)) {
    use.call.evaluator.spend(static_cast<int64_t>(dict->keys.size() / 32));
    std::vector<Value> pair = use[0].dict() ? std::vector{item, *use[0].dict()->find(item)} : item.toItems();
    if (pair.size() != 2) throw expected("a pair", item);
    dict->set(pair[0], pair[1]);
  }
  for (const Argument& argument : use.call.arguments) {
    if (!argument.keyword.empty()) dict->set({argument.keyword}, argument.value);
  }
  return {std::move(dict)};
}

Value absolute(const Use& use) {
  if (use[0].as<double>()) return {std::abs(*use[0].as<double>())};
  if (use[0].as<int64_t>()) return *use[0].integer() < 0 ? applyOperator(Operator::Negate, use[0]) : use[0];
  return use.call.evaluator.call({Symbol{"T.abs"}}, {use[0]});
}

Value getAttribute(const Use& use) { return use.call.evaluator.attribute(use[0], use[1].toString()); }

template <double (*kFunction)(double)>
Value onFloat(const Use& use) {
  return {kFunction(use[0].toDouble())};
}

template <double (*kFunction)(double)>
Value rounded(const Use& use) {
  return use[0].integer() ? use[0] : wholeNumber(kFunction(use[0].toDouble()));
}

Value commonDivisor(const Use& use) {
  uint64_t divisor = 0;
  for (size_t index = 0; index < use.size(); ++index) {
    divisor = std::gcd(divisor, llvm::AbsoluteValue(use[index].toInteger()));
  }
  return count(divisor);
}

const llvm::StringMap<Builtin>& builtins() {
  static const llvm::StringMap<Builtin> kTable = {
      {"abs", absolute},
      {"all", [](const Use& use) { return Value{std::ranges::all_of(use.items(0), &Value::toBool)}; }},
      {"any", [](const Use& use) { return Value{std::ranges::any_of(use.items(0), &Value::toBool)}; }},
      {"bool", [](const Use& use) { return Value{use[0].toBool()}; }},
      {"dict", toDict},
      {"divmod",
       [](const Use& use) {
         return makeTuple(
             {use.apply(Operator::FloorDiv, use[0], use[1]), use.apply(Operator::Mod, use[0], use[1])});
       }},
      {"enumerate", enumerate},
      {"float", toFloat},
      {"getattr", getAttribute},
      {"int", toInt},
      {"len",
       [](const Use& use) {
         return count((use[0].sequence() ? use[0].sequence()->items : use.items(0)).size());
       }},
      {"list",
       [](const Use& use) { return makeList(use.size() == 0 ? std::vector<Value>() : use.items(0)); }},
      {"map", zipOrMap},
      {"math.ceil", rounded<std::ceil>},
      {"math.exp", onFloat<std::exp>},
      {"math.floor", rounded<std::floor>},
      {"math.gcd", commonDivisor},
      {"math.log", onFloat<std::log>},
      {"math.log2", onFloat<std::log2>},
      {"math.prod", total},
      {"math.sqrt", onFloat<std::sqrt>},
      {"max", extreme},
      {"min", extreme},
      {"pow", [](const Use& use) { return use.apply(Operator::Pow, use[0], use[1]); }},
      // Standard output belongs to the command's result.
      {"print", [](const Use&) { return Value(); }},
      {"range", range},
      {"reduce", reduce},
      {"reversed",
       [](const Use& use) {
         std::vector<Value> items = use.items(0);
         return makeList({items.rbegin(), items.rend()});
       }},
      {"round", rounded<std::nearbyint>},
      {"sorted", sorted},
      {"str", [](const Use& use) { return Value{use[0].str()}; }},
      {"sum", total},
      {"tuple",
       [](const Use& use) { return makeTuple(use.size() == 0 ? std::vector<Value>() : use.items(0)); }},
      {"zip", zipOrMap},
  };
  return kTable;
}

Value listMethod(Sequence& list, const Use& use) {
  std::vector<Value>& items = list.items;
  use.call.evaluator.spend(use.name == "append" ? 1 : static_cast<int64_t>(items.size() / 8));
  auto isSought = [&](const Value& item) { return equal(item, use[0]); };
  if (use.name == "copy") return makeList(items);
  if (use.name == "count") return count(std::ranges::count_if(items, isSought));
  if (use.name == "index" || use.name == "remove") {
    auto found = std::ranges::find_if(items, isSought);
    if (found == items.end()) throw error("bad-index", "{} is not in the list", use[0].str());
    if (use.name == "index") return count(found - items.begin());
    items.erase(found);
  } else if (use.name == "pop") {
    auto chosen = items.begin() + positionIn(items.size(), use.size() == 0 ? -1 : use[0].toInteger());
    Value item = std::move(*chosen);
    items.erase(chosen);
    return item;
  } else if (use.name == "insert") {
    auto size = static_cast<int64_t>(items.size());
    int64_t position = use[0].toInteger();
    items.insert(items.begin() + std::clamp<int64_t>(position < 0 ? position + size : position, 0, size),
                 use[1]);
  } else if (use.name == "reverse") {
    std::ranges::reverse(items);
  } else {
    for (Value& item : use.name == "append" ? std::vector{use[0]} : use.items(0))
      items.push_back(std::move(item));
  }
  return {};
}

Value dictMethod(Dict& dict, const Use& use) {
  if (use.name == "get") return dict.find(use[0]) ? *dict.find(use[0]) : use.optional(1, "default");
  use.call.evaluator.spend(static_cast<int64_t>(dict.keys.size()));
  std::vector<Value> items = use.name == "values" ? dict.values : dict.keys;
  for (size_t index = 0; use.name == "items" && index < items.size(); ++index) {
    items[index] = makeTuple({items[index], dict.values[index]});
  }
  return makeList(std::move(items));
}

std::string formatFields(llvm::StringRef pattern, const Use& use) {
  std::string text;
  for (size_t next = 0; pattern.contains('{');) {
    auto [before, rest] = pattern.split('{');
    auto [field, after] = rest.split('}');
    auto [name, specification] = field.split(':');
    size_t position = name.empty() ? next++ : 0;
    bool isNamed = !name.empty() && name.getAsInteger(10, position);
    text +=
        before.str() + formatValue(isNamed ? use.optional(use.size(), name) : use[position], specification);
    use.call.evaluator.spend(static_cast<int64_t>(text.size() / 32));
    pattern = after;
  }
  return text + pattern.str();
}

Value stringMethod(llvm::StringRef text, const Use& use) {
  if (use.name == "startswith") return {text.starts_with(use[0].toString())};
  if (use.name == "endswith") return {text.ends_with(use[0].toString())};
  if (use.name == "lower") return {text.lower()};
  if (use.name == "upper") return {text.upper()};
  if (use.name == "format") return {formatFields(text, use)};
  std::vector<std::string> parts;
  llvm::StringRef glue = use.name == "replace" ? use[1].toString() : text;
  if (use.name == "join") {
    for (const Value& item : use.items(0)) parts.push_back(item.toString());
  } else {
    llvm::StringRef separator = use.size() == 0 ? llvm::StringRef(" ") : use[0].toString();
    if (separator.empty()) throw error("bad-argument", "`{}` cannot look for an empty string", use.name);
    for (llvm::StringRef part : llvm::split(text, separator)) parts.push_back(part.str());
  }
  use.call.evaluator.spend(static_cast<int64_t>(parts.size() * (1 + glue.size() / 32)));
  if (use.name != "split") return {llvm::join(parts, glue)};
  std::vector<Value> items;
  for (std::string& part : parts) items.push_back({std::move(part)});
  return makeList(std::move(items));
}

}  // namespace

bool isBuiltin(std::string_view name) { return builtins().contains(name); }

Value callBuiltin(std::string_view name, const Call& call) { return builtins().at(name)({name, call}); }

std::optional<Value> methodOf(const Value& self, std::string_view name) {
  std::string_view methods =
      self.dict()                ? "get items keys values"
      : self.as<std::string>()   ? "endswith format join lower replace split startswith upper"
      : !self.sequence()         ? ""
      : self.sequence()->isTuple ? "count index"
                                 : "append copy count extend index insert pop remove reverse";
  if (!llvm::is_contained(llvm::split(methods, ' '), llvm::StringRef(name))) return std::nullopt;
  return makeFunction(std::string(name), [self, method = std::string(name)](const Call& call) {
    Use use{method, call};
    if (method == "append" || method == "extend" || method == "insert") call.evaluator.noteChange(self);
    return self.dict()       ? dictMethod(*self.dict(), use)
           : self.sequence() ? listMethod(*self.sequence(), use)
                             : stringMethod(self.toString(), use);
  });
}

std::string formatValue(const Value& value, std::string_view specification) {
  // Two digits of width and two of precision are plenty, and bound the result.
  auto isLongNumber = [&](size_t at) { return llvm::all_of(specification.substr(at, 3), llvm::isDigit); };
  for (size_t at = 0; at + 3 <= specification.size(); ++at) {
    if (isLongNumber(at) && specification[at] != '0') throw notEvaluated("a format this wide");
  }
  if (specification.empty() || specification == "s" || specification == "!s") return value.str();
  std::string pattern = fmt::format("{{:{}}}", specification);
  try {
    if (value.as<std::string>()) return fmt::format(fmt::runtime(pattern), value.toString());
    bool isReal = value.as<double>() || llvm::StringRef("efg").contains(specification.back());
    return isReal ? fmt::format(fmt::runtime(pattern), value.toDouble())
                  : fmt::format(fmt::runtime(pattern), value.toInteger());
  } catch (const fmt::format_error&) {
    throw notEvaluated(fmt::format("the format `{}` on {}", specification, value.describe()));
  }
}

size_t positionIn(size_t size, int64_t index) {
  auto length = static_cast<int64_t>(size);
  if (index < -length || index >= length) {
    throw error("bad-index", "index {} is out of range: there {} {} item{}", index, size == 1 ? "is" : "are",
                size, size == 1 ? "" : "s");
  }
  return index < 0 ? index + length : index;
}

}  // namespace tirc::python

#include "tirc/ir/text/value.h"

#include <algorithm>
#include <cmath>

#include "llvm/ADT/StringExtras.h"
#include "tirc/ir/text/library.h"
#include "tirc/ir/text/printer.h"

namespace tirc::python {
namespace {

/// Lists can nest to any depth, so they are freed in a loop and not by recursion.
void release(std::vector<Value>& items) {
  thread_local std::vector<std::vector<Value>>* waiting = nullptr;
  if (waiting) {
    waiting->push_back(std::move(items));
    return;
  }
  std::vector<std::vector<Value>> queue;
  waiting = &queue;
  items.clear();
  while (!queue.empty()) {
    std::vector<Value> next = std::move(queue.back());
    queue.pop_back();
  }
  waiting = nullptr;
}

/// Bounds a walk over lists, which can hold themselves, or one list many times over.
class WalkLimit {
 public:
  void visit(int depth) {
    constexpr int kMostVisits = 10'000;
    constexpr int kDeepest = 50;
    if (++visits_ > kMostVisits || depth > kDeepest) {
      throw error("too-large", "this value holds more than {} items, or nests more than {} deep", kMostVisits,
                  kDeepest);
    }
  }

 private:
  int visits_ = 0;
};

std::optional<double> numberOf(const Value& value) {
  if (const auto* real = value.as<double>()) return *real;
  if (const auto* expr = value.as<Expr>(); expr && expr->as<FloatImm>()) return expr->as<FloatImm>()->value;
  std::optional<int64_t> integer = value.integer();
  return integer ? std::optional<double>(*integer) : std::nullopt;
}

bool equalValues(const Value& a, const Value& b, WalkLimit& limit, int depth) {
  limit.visit(depth);
  auto equalItems = [&](const std::vector<Value>& left, const std::vector<Value>& right) {
    return std::ranges::equal(
        left, right, [&](const Value& x, const Value& y) { return equalValues(x, y, limit, depth + 1); });
  };
  if (a.object() && b.object()) return a.object()->equals(*b.object());
  if (a.integer() && b.integer()) return a.integer() == b.integer();
  if (numberOf(a) && numberOf(b)) return numberOf(a) == numberOf(b);
  if (a.data.index() != b.data.index()) return false;
  if (const auto* text = a.as<std::string>()) return *text == *b.as<std::string>();
  if (const auto* expr = a.as<Expr>()) return equal(*expr, *b.as<Expr>());
  if (const auto* buffer = a.as<Buffer>()) return *buffer == *b.as<Buffer>();
  if (const auto* symbol = a.as<Symbol>()) return b.isSymbol(symbol->path);
  if (const Sequence* list = a.sequence()) {
    return list->isTuple == b.sequence()->isTuple && equalItems(list->items, b.sequence()->items);
  }
  if (const Dict* dict = a.dict()) {
    return equalItems(dict->keys, b.dict()->keys) && equalItems(dict->values, b.dict()->values);
  }
  return a.isNone();
}

std::string textOf(const Value& value, WalkLimit& limit, int depth) {
  limit.visit(depth);
  if (value.isNone()) return "None";
  if (const auto* flag = value.as<bool>()) return *flag ? "True" : "False";
  if (const auto* integer = value.as<int64_t>()) return std::to_string(*integer);
  if (const auto* real = value.as<double>()) return floatText(*real);
  if (const auto* text = value.as<std::string>()) return depth == 0 ? *text : "'" + *text + "'";
  if (const auto* expr = value.as<Expr>()) return toText(*expr);
  if (const auto* buffer = value.as<Buffer>()) return (*buffer)->name;
  if (const auto* symbol = value.as<Symbol>()) return symbol->path;
  if (value.object()) return value.operand().object() ? value.describe() : value.operand().str();
  std::vector<std::string> parts;
  if (const Dict* dict = value.dict()) {
    for (size_t index = 0; index < dict->keys.size(); ++index) {
      parts.push_back(textOf(dict->keys[index], limit, depth + 1) + ": " +
                      textOf(dict->values[index], limit, depth + 1));
    }
    return "{" + llvm::join(parts, ", ") + "}";
  }
  for (const Value& item : value.sequence()->items) parts.push_back(textOf(item, limit, depth + 1));
  if (!value.sequence()->isTuple) return "[" + llvm::join(parts, ", ") + "]";
  return "(" + llvm::join(parts, ", ") + (parts.size() == 1 ? ",)" : ")");
}

AttrValue attributeFrom(const Value& held, WalkLimit& limit, int depth) {
  limit.visit(depth);
  Value value = held.operand();
  if (const auto* flag = value.as<bool>()) return {*flag};
  if (const auto* integer = value.as<int64_t>()) return {*integer};
  if (const auto* real = value.as<double>()) return {*real};
  if (const auto* text = value.as<std::string>()) return {*text};
  // An annotation may outlive the buffer that it mentions, so it keeps only the name.
  if (const auto* buffer = value.as<Buffer>()) return {(*buffer)->name};
  if (const auto* expr = value.as<Expr>()) {
    return expr->as<StringImm>() ? AttrValue{expr->as<StringImm>()->value} : AttrValue{*expr};
  }
  if (const Sequence* list = value.sequence()) {
    std::vector<AttrValue> items;
    for (const Value& item : list->items) items.push_back(attributeFrom(item, limit, depth + 1));
    return {std::move(items)};
  }
  const Dict* dict = value.dict();
  if (!dict) throw expected("a number, a string, an expression, a list or a dict", value);
  Annotations entries;
  for (size_t index = 0; index < dict->keys.size(); ++index) {
    entries.set(dict->keys[index].toString(), attributeFrom(dict->values[index], limit, depth + 1));
  }
  return {std::move(entries)};
}

Value makeSequence(std::vector<Value> items, bool isTuple) {
  auto sequence = std::make_shared<Sequence>();
  sequence->items = std::move(items);
  sequence->isTuple = isTuple;
  return {std::move(sequence)};
}

class NativeFunction : public Object {
 public:
  NativeFunction(std::string name, std::function<Value(const Call&)> body)
      : name_(std::move(name)), body_(std::move(body)) {}
  std::string describe() const override { return fmt::format("the function `{}`", name_); }
  Value call(const Call& call) const override { return body_(call); }

 private:
  std::string name_;
  std::function<Value(const Call&)> body_;
};

}  // namespace

Error notEvaluated(std::string_view what) {
  return error("cannot-evaluate", "tirc does not evaluate {}", what);
}

Error expected(std::string_view what, const Value& value) {
  return error("wrong-type", "expected {}, but this is {}", what, value.describe());
}

Sequence::~Sequence() { release(items); }

Dict::~Dict() {
  release(keys);
  release(values);
}

Value* Dict::find(const Value& key) {
  auto found = std::ranges::find_if(keys, [&](const Value& known) { return equal(known, key); });
  return found == keys.end() ? nullptr : &values[found - keys.begin()];
}

void Dict::set(Value key, Value value) {
  constexpr size_t kMostEntries = 10'000;
  if (Value* old = find(key)) {
    *old = std::move(value);
    return;
  }
  if (keys.size() == kMostEntries)
    throw error("too-large", "a dict may have at most {} entries", kMostEntries);
  keys.push_back(std::move(key));
  values.push_back(std::move(value));
}

std::optional<Value> Object::attribute(std::string_view) const { return std::nullopt; }

Value Object::call(const Call&) const { throw error("wrong-type", "{} cannot be called", describe()); }

std::optional<Value> Object::asOperand() const { return std::nullopt; }

Sequence* Value::sequence() const {
  const auto* held = as<std::shared_ptr<Sequence>>();
  return held ? held->get() : nullptr;
}

Dict* Value::dict() const {
  const auto* held = as<std::shared_ptr<Dict>>();
  return held ? held->get() : nullptr;
}

bool Value::isSymbol(std::string_view path) const { return as<Symbol>() && as<Symbol>()->path == path; }

Value Value::operand() const { return object() ? object()->asOperand().value_or(*this) : *this; }

std::optional<int64_t> Value::integer() const {
  if (const auto* number = as<int64_t>()) return *number;
  if (const auto* flag = as<bool>()) return *flag;
  if (const auto* expr = as<Expr>()) return expr->constant();
  std::optional<Value> standIn = object() && !object<RegionObject>() ? object()->asOperand() : std::nullopt;
  return standIn ? standIn->integer() : std::nullopt;
}

std::string Value::describe() const {
  if (isNone()) return "None";
  if (as<bool>()) return "a bool";
  if (as<int64_t>()) return "an integer";
  if (as<double>()) return "a float";
  if (as<std::string>()) return "a string";
  if (const auto* expr = as<Expr>()) return fmt::format("an expression of type {}", expr->type().name());
  if (const auto* buffer = as<Buffer>()) return fmt::format("the whole buffer `{}`", (*buffer)->name);
  if (const auto* symbol = as<Symbol>()) return fmt::format("`{}`", symbol->path);
  if (sequence()) return sequence()->isTuple ? "a tuple" : "a list";
  return dict() ? "a dict" : object()->describe();
}

std::string Value::str() const {
  WalkLimit limit;
  return textOf(*this, limit, 0);
}

bool Value::toBool() const {
  if (std::optional<double> number = numberOf(*this)) return *number != 0;
  if (operand().as<Expr>()) {
    throw error("wrong-type", "`{}` is known only when the kernel runs, so Python cannot branch on it", str())
        .help("use `T.if_then_else` or `T.Select`");
  }
  if (const auto* text = as<std::string>()) return !text->empty();
  if (sequence()) return !sequence()->items.empty();
  return dict() ? !dict()->keys.empty() : !isNone();
}

int64_t Value::toInteger() const {
  if (std::optional<int64_t> value = integer()) return *value;
  throw expected("a constant integer", *this)
      .help(as<double>() ? "`/` gives a float; `//` gives an integer" : "");
}

double Value::toDouble() const {
  if (std::optional<double> number = numberOf(*this)) return *number;
  throw expected("a constant number", *this);
}

const std::string& Value::toString() const {
  if (const auto* text = as<std::string>()) return *text;
  if (const auto* expr = as<Expr>(); expr && expr->as<StringImm>()) return expr->as<StringImm>()->value;
  throw expected("a string", *this);
}

Expr Value::toExpr() const {
  if (const auto* expr = as<Expr>()) return *expr;
  if (const auto* number = as<int64_t>()) {
    return intImm(*number, wrapToType(*number, kInt32) == *number ? kInt32 : kInt64);
  }
  if (const auto* real = as<double>()) return floatImm(*real);
  if (const auto* flag = as<bool>()) return boolImm(*flag);
  if (const auto* text = as<std::string>()) return stringImm(*text);
  if (std::optional<Value> standIn = object() ? object()->asOperand() : std::nullopt)
    return standIn->toExpr();
  throw expected("a number or an expression", *this);
}

DType Value::toType() const {
  const auto* symbol = as<Symbol>();
  if (!as<std::string>() && !(symbol && symbol->path.starts_with("T."))) {
    throw expected("a type such as \"float32\"", *this);
  }
  std::string_view name = symbol ? std::string_view(symbol->path).substr(2) : toString();
  if (std::optional<DType> type = DType::parse(name)) return type->withLanes(checkedLanes(type->lanes));
  const std::vector<std::string> known = {"bool",    "int8",    "int16",   "int32",  "int64",
                                          "uint8",   "uint16",  "uint32",  "uint64", "float16",
                                          "float32", "float64", "bfloat16"};
  throw error("unknown-type", "tirc has no type `{}`", name)
      .help(suggestName(name, known))
      .note(
          fmt::format("the types are {}, and fixed vectors of them such as int8x4", llvm::join(known, ", ")));
}

AttrValue Value::toAttribute() const {
  WalkLimit limit;
  return attributeFrom(*this, limit, 0);
}

std::vector<Value> Value::toItems() const {
  if (sequence()) return sequence()->items;
  if (dict()) return dict()->keys;
  const auto* text = as<std::string>();
  if (!text) throw expected("a list or a tuple", *this);
  std::vector<Value> letters;
  for (char letter : *text) letters.push_back({std::string(1, letter)});
  return letters;
}

Value makeList(std::vector<Value> items) { return makeSequence(std::move(items), false); }

Value makeTuple(std::vector<Value> items) { return makeSequence(std::move(items), true); }

Value makeFunction(std::string name, std::function<Value(const Call&)> body) {
  return makeObject<NativeFunction>(std::move(name), std::move(body));
}

bool equal(const Value& a, const Value& b) {
  WalkLimit limit;
  return equalValues(a, b, limit, 0);
}

std::vector<const Argument*> Call::bind(std::string_view callee, const std::vector<std::string_view>& names,
                                        size_t required) const {
  std::vector<const Argument*> bound(names.size());
  for (size_t index = 0; index < arguments.size(); ++index) {
    const Argument& argument = arguments[index];
    size_t slot =
        argument.keyword.empty() ? index : std::ranges::find(names, argument.keyword) - names.begin();
    if (slot < names.size() && !bound[slot]) {
      bound[slot] = &argument;
      continue;
    }
    Location where{location.source, argument.span ? argument.span : location.span};
    if (slot < names.size()) {
      throw error("bad-argument", "`{}` is given `{}` twice", callee, argument.keyword).at(where);
    }
    if (argument.keyword.empty()) {
      throw error("bad-argument", "`{}` takes at most {} arguments, but is given {}", callee, names.size(),
                  positionalCount())
          .at(where);
    }
    throw error("bad-argument", "`{}` has no argument `{}`", callee, argument.keyword)
        .at(where)
        .help(suggestName(argument.keyword, {names.begin(), names.end()}))
        .note(names.empty() ? "" : "its arguments are " + llvm::join(names, ", "));
  }
  for (size_t slot = 0; slot < required; ++slot) {
    if (!bound[slot]) throw error("bad-argument", "`{}` needs the argument `{}`", callee, names[slot]);
  }
  return bound;
}

const Value* Call::keyword(std::string_view name) const {
  auto found = std::ranges::find(arguments, name, &Argument::keyword);
  return found == arguments.end() ? nullptr : &found->value;
}

size_t Call::positionalCount() const {
  return std::ranges::count_if(arguments, [](const Argument& argument) { return argument.keyword.empty(); });
}

}  // namespace tirc::python

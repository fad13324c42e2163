#include "values.h"

#include "tirc/ir/equality.h"
#include "tirc/ir/text/library.h"
#include "tirc/ir/text/scope.h"
#include "tirc/schedule/script/values.h"

namespace tirc::binding {
namespace {

using python::Operator;
using python::Value;

constexpr int kMaxDepth = 64;

/// A value that Python has no type of its own for.
struct Node {
  Value value;
};
struct BlockNode : Node {};
struct LoopNode : Node {};
struct SampleNode : Node {};

nb::object foreign(const char* helper) { return nb::module_::import_("tirc._foreign").attr(helper); }

using Fallback = Callback<Value(nb::handle)>;
Value convert(nb::handle object, Fallback otherwise, int depth = 0);
Value toPlainValue(nb::handle object);

/// Any other Python object, whose attributes and calls Python itself evaluates.
class ForeignObject : public python::Object {
 public:
  explicit ForeignObject(nb::handle object) : object(nb::borrow(object)) {}

  std::string describe() const override {
    return fmt::format("an object of type {}", nb::inst_name(object).c_str());
  }

  std::optional<Value> attribute(std::string_view name) const override {
    const nb::object member = nb::getattr(object, std::string(name).c_str(), nb::handle());
    return member.is_valid() ? std::optional(toPlainValue(member)) : std::nullopt;
  }

  Value call(const python::Call& call) const override {
    nb::list positional;
    nb::dict keywords;
    for (const python::Argument& argument : call.arguments) {
      requireLasting(argument.value);
      if (argument.keyword.empty()) {
        positional.append(toPython(argument.value));
      } else {
        keywords[argument.keyword.c_str()] = toPython(argument.value);
      }
    }
    return toPlainValue(object(*positional, **keywords));
  }

  nb::object object;

 private:
  /// Python may keep an argument, but what the reader defines ends with the reader.
  static void requireLasting(const Value& value, int depth = 0) {
    const bool isReaders =
        value.object() && !value.object<ForeignObject>() && !value.object<python::RegionObject>();
    if (isReaders || depth > kMaxDepth) throw python::notEvaluated("passing this to a Python function");
    if (!value.sequence() && !value.dict()) return;
    for (const Value& item : value.toItems()) requireLasting(item, depth + 1);
    if (!value.dict()) return;
    for (const Value& item : value.dict()->values) requireLasting(item, depth + 1);
  }
};

Value toInteger(nb::handle object) {
  int overflow = 0;
  const int64_t integer = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow != 0) throw error("too-large", "this integer needs more than 64 bits");
  return {integer};
}

Value convert(nb::handle object, Fallback otherwise, int depth) {
  if (depth > kMaxDepth) throw error("too-large", "lists nest more than {} levels deep", kMaxDepth);
  PyObject* raw = object.ptr();
  if (object.is_none()) return {};
  if (nb::isinstance<Node>(object)) return nb::cast<const Node&>(object).value;
  if (PyBool_Check(raw)) return {raw == Py_True};
  if (PyLong_Check(raw)) return toInteger(object);
  if (PyFloat_Check(raw)) return {PyFloat_AsDouble(raw)};
  if (PyUnicode_Check(raw)) return {textOf(object)};
  // A named tuple is used by its attributes.
  if (PyList_Check(raw) || (PyTuple_Check(raw) && !nb::hasattr(object, "_fields"))) {
    std::vector<Value> items;
    for (const nb::handle item : object) items.push_back(convert(item, otherwise, depth + 1));
    return PyList_Check(raw) ? python::makeList(std::move(items)) : python::makeTuple(std::move(items));
  }
  if (PyDict_Check(raw)) {
    auto dict = std::make_shared<python::Dict>();
    for (const auto& [key, item] : nb::borrow<nb::dict>(object))
      dict->set(convert(key, otherwise, depth + 1), convert(item, otherwise, depth + 1));
    return {std::move(dict)};
  }
  const nb::object plain = foreign("plain")(object);
  return plain.is(object) ? otherwise(object) : convert(plain, otherwise, depth + 1);
}

Value toPlainValue(nb::handle object) {
  return convert(object, [](nb::handle other) { return python::makeObject<ForeignObject>(other); });
}

nb::object wrap(const Value& value) {
  if (const auto* held = value.object<ForeignObject>()) return held->object;
  const auto* handle = value.object<HandleObject>();
  if (handle == nullptr) return nb::cast(Node{value});
  return std::visit(Overloaded{[&](const BlockRef&) { return nb::cast(BlockNode{{value}}); },
                               [&](const LoopRef&) { return nb::cast(LoopNode{{value}}); },
                               [&](const IntArg&) { return nb::cast(SampleNode{{value}}); }},
                    handle->handle);
}

template <class Work>
nb::object evaluating(Work work) {
  return raising(kArgumentError, [&] {
    Bridge bridge;
    return toPython(work(bridge));
  });
}

nb::object attributeOf(const Node& self, const std::string& name) {
  try {
    if (!name.starts_with('_')) return toPython(Bridge().attribute(self.value, name));
  } catch (const Error& refusal) {
    throw nb::attribute_error(refusal.diagnostic().render().c_str());
  }
  throw nb::attribute_error(name.c_str());
}

/// As in TVM, `a == b` on expressions that have no value yet asks whether they are the same.
bool truthOf(const Node& self) {
  const auto* expr = self.value.as<Expr>();
  if (expr != nullptr && (expr->op() == Op::Eq || expr->op() == Op::Ne))
    return python::equal({(*expr)[0]}, {(*expr)[1]}) == (expr->op() == Op::Eq);
  return raising(kArgumentError, [&] { return self.value.operand().toBool(); });
}

std::string reprOf(const Node& self) {
  const auto* handle = self.value.object<HandleObject>();
  return handle != nullptr ? variableName(handle->handle) : self.value.str();
}

Py_hash_t hashOf(const Node& self) {
  const Value value = self.value.operand();
  if (const std::optional<int64_t> integer = value.integer()) return nb::hash(nb::int_(*integer));
  const auto* handle = value.object<HandleObject>();
  if (handle == nullptr) return nb::hash(nb::cast(value.str()));
  const auto* loop = std::get_if<LoopRef>(&handle->handle);
  return static_cast<Py_hash_t>(loop != nullptr ? loop->id : std::get<BlockRef>(handle->handle).id);
}

void bindOperators(nb::class_<Node>& node) {
  constexpr std::pair<const char*, Operator> kBinary[] = {{"add", Operator::Add},
                                                          {"sub", Operator::Sub},
                                                          {"mul", Operator::Mul},
                                                          {"truediv", Operator::Div},
                                                          {"floordiv", Operator::FloorDiv},
                                                          {"mod", Operator::Mod},
                                                          {"pow", Operator::Pow},
                                                          {"lshift", Operator::ShiftLeft},
                                                          {"rshift", Operator::ShiftRight},
                                                          {"and", Operator::BitAnd},
                                                          {"or", Operator::BitOr},
                                                          {"xor", Operator::BitXor},
                                                          {"eq", Operator::Eq},
                                                          {"ne", Operator::Ne},
                                                          {"lt", Operator::Lt},
                                                          {"le", Operator::Le},
                                                          {"gt", Operator::Gt},
                                                          {"ge", Operator::Ge}};
  for (const auto& [name, op] : kBinary) {
    for (const bool isReflected : {false, true}) {
      if (isReflected && op >= Operator::Eq) continue;
      const auto apply = [op, isReflected](const Node& self, nb::handle other) {
        const Value operand = raising(kArgumentError, [&] { return toPlainValue(other); });
        if (operand.object<ForeignObject>()) return nb::borrow(Py_NotImplemented);
        return evaluating([&](Bridge& bridge) {
          return applyOperator(bridge, op, isReflected ? operand : self.value,
                               isReflected ? self.value : operand);
        });
      };
      const std::string method = fmt::format("__{}{}__", isReflected ? "r" : "", name);
      node.def(method.c_str(), apply, nb::arg().none(),
               nb::sig(fmt::format("def {}(self, other: object, /) -> typing.Any", method).c_str()));
    }
  }
  for (const auto& [name, op] : {std::pair("__neg__", Operator::Negate), {"__invert__", Operator::Invert}}) {
    node.def(name, [op](const Node& self) {
      return evaluating([&](Bridge&) { return applyOperator(op, self.value); });
    });
  }
}

}  // namespace

Value Bridge::toValue(nb::handle object) {
  return convert(object, [&](nb::handle other) {
    if (PyCallable_Check(other.ptr()) != 0) return toIndexFunction(other);
    if (nb::hasattr(other, "tolist")) return toValue(other.attr("tolist")());
    const nb::object spelling = foreign("spelling")(other);
    if (nb::isinstance<nb::str>(spelling)) return evaluateText(nb::cast<std::string>(spelling), "<argument>");
    if (spelling.is_none()) return python::makeObject<ForeignObject>(other);
    return call({python::Symbol{"T.IndexMap.from_func"}}, {toValue(spelling[0]), {}, toValue(spelling[1])});
  });
}

/// A lambda of the evaluator's own, with the function's parameters, hands its indices over to Python.
Value Bridge::toIndexFunction(nb::handle function) {
  const std::string name = fmt::format("_function{}", functions_++);
  const nb::object adapted = foreign("index_function")(function, name);
  setGlobal(name, python::makeObject<ForeignObject>(adapted[0]));
  return evaluateText(nb::cast<std::string>(adapted[1]), "<index map>");
}

python::Call Bridge::toCall(const nb::args& positional, const nb::kwargs& keywords) {
  python::Call call{*this, {}, {}};
  for (const nb::handle argument : positional) call.arguments.push_back({{}, toValue(argument), {}});
  for (const auto& [name, argument] : keywords)
    call.arguments.push_back({textOf(name), toValue(argument), {}});
  return call;
}

Value toCapturedValue(nb::handle object) {
  try {
    return toPlainValue(object);
  } catch (const Error& failure) {
    return python::makeObject<python::DeferredError>(failure);
  }
}

nb::object toPython(const Value& value) {
  if (value.isNone()) return nb::none();
  if (const auto* flag = value.as<bool>()) return nb::bool_(*flag);
  if (const auto* integer = value.as<int64_t>()) return nb::int_(*integer);
  if (const auto* real = value.as<double>()) return nb::float_(*real);
  if (const auto* text = value.as<std::string>()) return nb::cast(*text);
  if (const python::Sequence* sequence = value.sequence()) {
    nb::list items;
    for (const Value& item : sequence->items) items.append(toPython(item));
    return sequence->isTuple ? nb::object(nb::tuple(items)) : nb::object(items);
  }
  const python::Dict* dict = value.dict();
  if (dict == nullptr) return wrap(value);
  nb::dict entries;
  for (size_t i = 0; i < dict->keys.size(); ++i) entries[toPython(dict->keys[i])] = toPython(dict->values[i]);
  return std::move(entries);
}

void bindValues(nb::module_& scope) {
  nb::class_<Node> node(scope, "Node", "An expression, a buffer, or a part of a program, under TVM's names.");
  node.def("__getattr__", attributeOf, nb::sig("def __getattr__(self, name: str, /) -> typing.Any"))
      .def(
          "__call__",
          [](const Node& self, const nb::args& positional, const nb::kwargs& keywords) {
            return evaluating([&](Bridge& bridge) {
              python::Call call{bridge, {}, {}};
              for (const nb::handle argument : positional)
                call.arguments.push_back({{}, toPlainValue(argument), {}});
              for (const auto& [name, argument] : keywords)
                call.arguments.push_back({textOf(name), toPlainValue(argument), {}});
              return bridge.invoke(self.value, call);
            });
          },
          nb::sig("def __call__(self, *args: object, **kwargs: object) -> typing.Any"))
      .def("__getitem__",
           [](const Node& self, nb::handle indices) {
             return evaluating([&](Bridge&) {
               if (!self.value.as<Buffer>()) throw python::expected("a buffer", self.value);
               return Value{
                   python::makeLoad(*self.value.as<Buffer>(), python::toIndices(toPlainValue(indices)))};
             });
           })
      .def("__index__",
           [](const Node& self) {
             return raising(kArgumentError, [&] { return self.value.operand().toInteger(); });
           })
      .def("__float__",
           [](const Node& self) {
             return raising(kArgumentError, [&] { return self.value.operand().toDouble(); });
           })
      .def("__format__",
           [](const Node& self, const std::string& specification) {
             if (specification.empty()) return reprOf(self);
             return raising(kArgumentError,
                            [&] { return python::formatValue(self.value.operand(), specification); });
           })
      .def("__bool__", truthOf)
      .def("__repr__", reprOf);
  bindOperators(node);
  node.def("__hash__", hashOf);
  // Without this, Python would iterate over a buffer by indexing it for ever.
  node.attr("__iter__") = nb::none();
  nb::class_<BlockNode, Node>(scope, "BlockRV").doc() = "A handle to a block.";
  nb::class_<LoopNode, Node>(scope, "LoopRV").doc() = "A handle to a loop.";
  nb::class_<SampleNode, Node>(scope, "ExprRV").doc() = "A sampled integer.";
  scope.def("symbol", [](const std::string& path) { return Node{python::symbolAt(path)}; }, "path"_a);
  scope.def(
      "constant",
      [](const std::string& text) {
        return evaluating([&](Bridge& bridge) {
          Value value = bridge.evaluateText(text, "<argument>");
          if (value.object() || value.sequence() || value.dict()) throw python::expected("a constant", value);
          return value;
        });
      },
      "text"_a);
}

}  // namespace tirc::binding

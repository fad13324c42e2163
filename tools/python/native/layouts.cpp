// Layout strings, and the conversion of shapes, indices and arrays between them.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "tirc/compiler/layout_conversion.h"
#include "tirc/ir/text/library.h"
#include "values.h"

namespace tirc::binding {
namespace {

using Shape = std::optional<std::vector<int64_t>>;

LayoutAxis axisNamed(const std::string& name) {
  return raising(kArgumentError, [&] {
    if (name.size() != 1) throw error("bad-argument", "an axis is one letter, not `{}`", name);
    return LayoutAxis(name[0]);
  });
}

nb::object relayout(nb::handle object, const std::string& layout, bool goesBackward, const Shape& shape) {
  prepareArrays();
  return raising(kArgumentError, [&] {
    Operand operand;
    const nb::object owner = readArray(object, "array", operand);
    const Array array = operand.array("array");
    std::vector<std::string> extents;
    for (const int64_t extent : shape.value_or(std::vector<int64_t>{}))
      extents.push_back(std::to_string(extent));
    const LayoutConversion conversion(layout);
    Array result;
    {
      const nb::gil_scoped_release released;
      result = goesBackward ? conversion.backward(array, extents) : conversion.forward(array);
    }
    return exportArray(result, object);
  });
}

std::string nameOf(const BijectiveLayout& pair) { return pair.source().name() + "->" + pair.target().name(); }

void bindLayout(nb::module_& scope) {
  nb::class_<Layout>(scope, "Layout", "An order of axes, outermost first, such as \"NCHW16c\".")
      .def(
          "__init__",
          [](Layout* self, const std::string& name) {
            raising(kArgumentError, [&] { new (self) Layout(name); });
          },
          "name"_a)
      .def_prop_ro("name", &Layout::name)
      .def("__str__", &Layout::name)
      .def("__repr__", [](const Layout& self) { return fmt::format("Layout(\"{}\")", self.name()); })
      .def("__len__", &Layout::rank)
      .def("__getitem__",
           [](const Layout& self, int64_t position) {
             const auto rank = static_cast<int64_t>(self.rank());
             if (position >= rank || position < -rank) throw nb::index_error("the layout has no such axis");
             return std::string(1, self[position].letter());
           })
      .def("__contains__",
           [](const Layout& self, const std::string& axis) { return self.contains(axisNamed(axis)); })
      .def(
          "__eq__",
          [](const Layout& self, nb::handle other) {
            return nb::isinstance<Layout>(other) && self == nb::cast<Layout>(other);
          },
          nb::arg().none())
      .def("__hash__", [](const Layout& self) { return nb::hash(nb::cast(self.name())); })
      .def(
          "__reduce__",
          [](nb::handle self) { return nb::make_tuple(self.type(), nb::make_tuple(nb::str(self))); },
          nb::sig("def __reduce__(self) -> tuple[typing.Any, ...]"))
      .def(
          "index_of",
          [](const Layout& self, const std::string& axis) {
            const std::optional<size_t> position = self.indexOf(axisNamed(axis));
            return position ? static_cast<int64_t>(*position) : -1;
          },
          "axis"_a, "The axis's position, or -1.")
      .def(
          "factor_of",
          [](const Layout& self, const std::string& axis) {
            return self.factorOf(axisNamed(axis)).value_or(-1);
          },
          "axis"_a, "The extent of what was split off the axis, or -1.");
}

void bindConversion(nb::class_<BijectiveLayout>& type, const char* name,
                    std::vector<Expr> (BijectiveLayout::*convert)(const std::vector<Expr>&) const) {
  const auto apply = [convert](const BijectiveLayout& self, const nb::iterable& given) {
    return raising(kArgumentError, [&] {
      Bridge bridge;
      nb::list results;
      for (const Expr& result : (self.*convert)(python::toIndices(bridge.toValue(nb::list(given)))))
        results.append(
            toPython(result.constant() ? python::Value{*result.constant()} : python::Value{result}));
      return results;
    });
  };
  const char* argument = std::string_view(name).ends_with("shape") ? "shape" : "index";
  type.def(name, apply, nb::arg(argument),
           nb::sig(fmt::format(
                       "def {}(self, {}: collections.abc.Iterable[typing.SupportsIndex]) -> list[typing.Any]",
                       name, argument)
                       .c_str()));
}

}  // namespace

void bindLayouts(nb::module_& scope) {
  bindLayout(scope);
  nb::class_<BijectiveLayout> type(scope, "BijectiveLayout",
                                   "The conversion between two layouts of the same axes.");
  type.def(
          "__init__",
          [](BijectiveLayout* self, nb::handle source, nb::handle target) {
            raising(kArgumentError,
                    [&] { new (self) BijectiveLayout(Layout(textOf(source)), Layout(textOf(target))); });
          },
          "src_layout"_a, "dst_layout"_a,
          nb::sig("def __init__(self, src_layout: Layout | str, dst_layout: Layout | str) -> None"))
      .def_prop_ro("src_layout", &BijectiveLayout::source)
      .def_prop_ro("dst_layout", &BijectiveLayout::target)
      .def("__str__", nameOf)
      .def(
          "forward_array",
          [](const BijectiveLayout& self, nb::handle array) {
            return relayout(array, nameOf(self), false, {});
          },
          "array"_a, nb::sig("def forward_array(self, array: object) -> typing.Any"),
          "A new array, with zeros in any padding.")
      .def(
          "backward_array",
          [](const BijectiveLayout& self, nb::handle array, const Shape& shape) {
            return relayout(array, nameOf(self), true, shape);
          },
          "array"_a, "shape"_a = nb::none(),
          nb::sig("def backward_array(self, array: object, shape: collections.abc.Sequence[int] | None = "
                  "None) -> typing.Any"),
          "A new array in the source layout. Without its original `shape`, padding is kept.");
  bindConversion(type, "forward_index", &BijectiveLayout::forwardIndex);
  bindConversion(type, "backward_index", &BijectiveLayout::backwardIndex);
  bindConversion(type, "forward_shape", &BijectiveLayout::forwardShape);
  bindConversion(type, "backward_shape", &BijectiveLayout::backwardShape);
  scope.def("relayout", relayout, "array"_a, "layout"_a, nb::kw_only(), "backward"_a = false,
            "shape"_a = nb::none(),
            nb::sig("def relayout(array: object, layout: str, *, backward: bool = False, "
                    "shape: collections.abc.Sequence[int] | None = None) -> typing.Any"),
            "Convert an array by a pair such as \"NCHW->NCHW16c\", or to a Hexagon layout.");
}

}  // namespace tirc::binding

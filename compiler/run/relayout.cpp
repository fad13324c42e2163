#include "tirc/compiler/run/relayout.h"

#include <algorithm>
#include <cstring>

#include "tirc/ir/interpreter/interpreter.h"

namespace tirc {
namespace {

constexpr int64_t kNoPlace = -1;

int64_t elementsOf(const std::vector<int64_t>& shape) {
  return Array::borrow(kInt8, shape, nullptr).elements();
}

void copyElement(const Array& from, int64_t source, const Array& to, int64_t destination) {
  std::memcpy(to.address(destination * to.type.lanes), from.address(source * from.type.lanes),
              from.type.bytes());
}

}  // namespace

void forEachIndex(const IndexMap& function, const std::vector<int64_t>& shape, const SizeValues& sizes,
                  Callback<void(int64_t, const std::vector<Number>&)> visit) {
  TIRC_CHECK(function.inputs.empty() || function.inputs.size() == shape.size());
  std::vector<Var> variables = function.inputs;
  std::vector<int64_t> values(variables.size());
  for (const auto& [size, value] : sizes) {
    variables.push_back(size);
    values.push_back(value);
  }
  Formula formula(variables, function.outputs);
  for (int64_t element = 0, count = elementsOf(shape); element < count; ++element) {
    visit(element, formula.evaluate(values));
    for (size_t axis = function.inputs.size(); axis-- > 0;) {
      if (++values[axis] < shape[axis]) break;
      values[axis] = 0;
    }
  }
}

Placement::Placement(const IndexMap& map, const std::vector<int64_t>& oldShape,
                     const std::vector<int64_t>& newShape, const SizeValues& sizes)
    : newElements_(elementsOf(newShape)) {
  forEachIndex(map, oldShape, sizes, [&](int64_t /*element*/, const std::vector<Number>& indices) {
    int64_t place = 0;
    for (size_t axis = 0; axis < newShape.size() && place != kNoPlace; ++axis) {
      const int64_t index = indices[axis].integer;
      place = index >= 0 && index < newShape[axis] ? place * newShape[axis] + index : kNoPlace;
    }
    places_.push_back(place);
  });
}

void Placement::forward(const Array& from, const Array& to) const {
  for (int64_t element = 0; element < std::ssize(places_); ++element) {
    if (places_[element] != kNoPlace) copyElement(from, element, to, places_[element]);
  }
}

void Placement::backward(const Array& from, const Array& to) const {
  for (int64_t element = 0; element < std::ssize(places_); ++element) {
    if (places_[element] != kNoPlace) copyElement(from, places_[element], to, element);
  }
}

std::vector<int64_t> Placement::padding() const {
  std::vector<bool> isTaken(newElements_);
  for (const int64_t place : places_) {
    if (place != kNoPlace) isTaken[place] = true;
  }
  std::vector<int64_t> padding;
  for (int64_t element = 0; element < newElements_; ++element) {
    if (!isTaken[element]) padding.push_back(element);
  }
  return padding;
}

}  // namespace tirc

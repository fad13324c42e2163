// A Hexagon layout's name spells out its map. In "nhwc-8h2w32c2w-2d", `nhwc` orders the axes outside a chunk,
// `8h2w32c2w` orders the digits inside one, and `2d` puts an axis separator between the two.

#include <algorithm>

#include "llvm/ADT/StringExtras.h"
#include "tirc/ir/build.h"
#include "tirc/ir/layout.h"
#include "tirc/ir/text/printer.h"

namespace tirc {
namespace {

/// Weights are indexed in this order, whatever order the name stores them in.
constexpr std::string_view kWeightAxes = "hwio";
/// The one name for which TVM puts the unit axes at the start of the chunk rather than at its end.
constexpr std::string_view kUnitsFirst = "nc11-2048c";

struct Digit {
  char axis;
  int64_t extent;
};

struct Name {
  /// With each `1` replaced by the axis that it stands for.
  std::string axes;
  /// How many unit axes end `axes`. They belong to the chunk.
  size_t trailingUnits = 0;
  std::vector<Digit> digits;
  bool hasSeparator = false;
};

std::optional<Name> parseName(llvm::StringRef text) {
  Name name{.hasSeparator = text.ends_with("-2d")};
  if (!text.consume_back("-2d") && !text.consume_back("-1d")) return std::nullopt;
  llvm::StringRef head = text.contains('-') ? text.split('-').first : text.take_while(llvm::isLower);
  text = text.drop_front(head.size());
  text.consume_front("-");
  name.trailingUnits = head.size() - head.rtrim('1').size();
  llvm::StringRef units = "hw";
  for (char letter : head) {
    if (letter == '1' && !units.empty()) letter = std::exchange(units, units.drop_front()).front();
    if (!llvm::isLower(letter) || name.axes.find(letter) != std::string::npos) return std::nullopt;
    name.axes += letter;
  }
  llvm::StringRef splittable = llvm::StringRef(name.axes).drop_back(name.trailingUnits);
  for (int64_t chunk = 1; !text.empty(); text = text.substr(1)) {
    int32_t extent = 0;
    if (text.consumeInteger(10, extent) || extent < 1 || splittable.empty()) return std::nullopt;
    chunk *= extent;
    if (chunk > INT32_MAX) return std::nullopt;
    char axis = text.empty() ? splittable.back() : text.front();
    if (!splittable.contains(axis)) return std::nullopt;
    name.digits.push_back({axis, extent});
  }
  return name.digits.empty() ? std::nullopt : std::optional(std::move(name));
}

}  // namespace

IndexMap hexagonLayout(std::string_view text) {
  std::optional<Name> name = parseName(text);
  if (!name) {
    throw error("bad-layout", "{} is neither a layout pair nor a Hexagon layout", quoted(text))
        .help(R"(write a pair as "NCHW->NCHW16c", and a Hexagon layout as "nhwc-8h2w32c2w-2d")");
  }
  std::string_view axes = name->axes;
  std::string_view logical = std::ranges::is_permutation(axes, kWeightAxes) ? kWeightAxes : axes;
  IndexMap map;
  for (char axis : logical) map.inputs.emplace_back(std::string(1, axis), kInt32);
  auto index = [&](char axis) -> Expr { return map.inputs[logical.find(axis)]; };
  // The number of an axis's elements that the digits from `first` on cover together.
  auto span = [&](char axis, size_t first) {
    int64_t elements = 1;
    for (size_t at = first; at < name->digits.size(); ++at)
      elements *= name->digits[at].axis == axis ? name->digits[at].extent : 1;
    return elements;
  };

  size_t outer = axes.size() - name->trailingUnits;
  for (char axis : axes.substr(0, outer)) map.outputs.push_back(floorDiv(index(axis), span(axis, 0)));
  if (name->hasSeparator) map.separators.push_back(static_cast<int>(outer));
  for (size_t at = 0; at < name->digits.size(); ++at) {
    char axis = name->digits[at].axis;
    map.outputs.push_back(floorDiv(floorMod(index(axis), span(axis, at)), span(axis, at + 1)));
  }
  for (size_t at = outer; at < axes.size(); ++at) {
    map.outputs.insert(
        text.starts_with(kUnitsFirst) ? map.outputs.begin() + static_cast<ptrdiff_t>(at) : map.outputs.end(),
        index(axes[at]));
  }
  return map;
}

}  // namespace tirc

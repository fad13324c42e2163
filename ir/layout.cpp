#include "tirc/ir/layout.h"

#include <algorithm>

#include "llvm/ADT/StringExtras.h"
#include "tirc/ir/arith/facts.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"

namespace tirc {
namespace {

constexpr std::string_view kUndefined = "__undef__";

Error badLayout(std::string_view name, const std::string& reason) {
  return error("bad-layout", "{} is not a layout: {}", quoted(name), reason)
      .help("write each axis as an upper-case letter, and a part split off it as in the `16c` of NCHW16c");
}

void checkCount(const Layout& layout, const std::vector<Expr>& values, std::string_view what) {
  if (values.size() != layout.rank()) {
    throw error("wrong-rank", "{} has {} axes, but the {} has {}", layout.name(), layout.rank(), what,
                values.size());
  }
}

std::vector<Expr> convertIndex(const Layout& from, const Layout& to, const std::vector<Expr>& index) {
  checkCount(from, index, "index");
  std::vector<Expr> result;
  for (size_t position = 0; position < to.rank(); ++position) {
    LayoutAxis axis = to[static_cast<int64_t>(position)];
    std::optional<int64_t> joined = from.factorOf(axis);
    std::optional<int64_t> split = to.factorOf(axis);
    if (joined == split) {
      result.push_back(index[*from.indexOf(axis)]);
      continue;
    }
    Expr whole = index[*from.indexOf(axis.primal())];
    if (joined) whole = whole * *joined + index[*from.indexOf(axis.subordinate())];
    result.push_back(
        !split ? whole
               : Facts().simplify(axis.isPrimal() ? floorDiv(whole, *split) : floorMod(whole, *split)));
  }
  return result;
}

std::vector<Expr> convertShape(const Layout& from, const Layout& to, const std::vector<Expr>& shape) {
  checkCount(from, shape, "shape");
  std::vector<Expr> result;
  for (size_t position = 0; position < to.rank(); ++position) {
    LayoutAxis axis = to[static_cast<int64_t>(position)];
    Expr whole = shape[*from.indexOf(axis.primal())];
    if (std::optional<int64_t> joined = from.factorOf(axis)) {
      const Expr& inner = shape[*from.indexOf(axis.subordinate())];
      if (inner.constant() && !inner.is(*joined)) {
        throw error("bad-shape", "axis `{}` of {} has {} elements, but the shape gives it {}",
                    axis.subordinate().letter(), from.name(), *joined, *inner.constant());
      }
      // A constant extent is widened first, so that the product cannot wrap.
      bool overflows = whole.constant() > INT32_MAX / *joined;
      whole = (overflows ? cast(kInt64, whole) : whole) * *joined;
    }
    int64_t split = to.factorOf(axis).value_or(1);
    result.push_back(!axis.isPrimal()   ? numberBeside(whole, split)
                     : whole.constant() ? numberBeside(whole, ceilDiv(*whole.constant(), split))
                                        : Facts().simplify(ceilDiv(whole, split)));
  }
  return result;
}

}  // namespace

LayoutAxis::LayoutAxis(char letter) : letter_(letter) {
  if (!llvm::isAlpha(letter)) throw error("bad-layout", "an axis is a letter, not {}", quoted({&letter, 1}));
}

Layout::Layout(std::vector<Dimension> dimensions) : dimensions_(std::move(dimensions)), isDefined_(true) {}

Layout::Layout(std::string_view name) : isDefined_(name != kUndefined) {
  for (llvm::StringRef rest = isDefined_ ? name : ""; !rest.empty(); rest = rest.drop_front()) {
    int32_t factor = 0;
    bool hasFactor = llvm::isDigit(rest.front());
    if (hasFactor && (rest.consumeInteger(10, factor) || factor == 0)) {
      throw badLayout(name, "a factor must be between 1 and 2147483647");
    }
    if (rest.empty() || !llvm::isAlpha(rest.front())) {
      throw badLayout(name, rest.empty() ? "it ends in a number" : "it may hold only letters and digits");
    }
    LayoutAxis axis = rest.front();
    if (axis.isPrimal() == hasFactor) {
      throw badLayout(name, fmt::format("`{}` {} a factor before it", axis.letter(),
                                        hasFactor ? "cannot have" : "needs"));
    }
    if (contains(axis)) throw badLayout(name, fmt::format("`{}` stands twice", axis.letter()));
    dimensions_.push_back({axis, factor});
  }
  for (const auto& [axis, factor] : dimensions_) {
    if (!contains(axis.primal())) {
      throw badLayout(name, fmt::format("it has `{}` but not `{}`", axis.letter(), axis.primal().letter()));
    }
  }
}

std::string Layout::name() const {
  std::string text(isDefined_ ? "" : kUndefined);
  for (const auto& [axis, factor] : dimensions_)
    text += (factor == 0 ? "" : std::to_string(factor)) + axis.letter();
  return text;
}

size_t Layout::primalRank() const { return std::ranges::count(dimensions_, 0, &Dimension::factor); }

LayoutAxis Layout::operator[](int64_t position) const {
  auto count = static_cast<int64_t>(rank());
  if (position < -count || position >= count) {
    throw error("bad-index", "{} has {} axes, so there is none at {}", name(), count, position);
  }
  return dimensions_[position < 0 ? position + count : position].axis;
}

std::optional<size_t> Layout::indexOf(LayoutAxis axis) const {
  auto found = std::ranges::find(dimensions_, axis, &Dimension::axis);
  return found == dimensions_.end() ? std::nullopt : std::optional<size_t>(found - dimensions_.begin());
}

std::optional<int64_t> Layout::factorOf(LayoutAxis axis) const {
  std::optional<size_t> position = indexOf(axis.subordinate());
  return position ? std::optional(dimensions_[*position].factor) : std::nullopt;
}

Layout Layout::subLayout(size_t position, size_t count) const {
  if (!isDefined_ || position > rank()) return {};
  auto first = dimensions_.begin() + static_cast<ptrdiff_t>(position);
  return Layout(std::vector(first, first + static_cast<ptrdiff_t>(std::min(count, rank() - position))));
}

Layout Layout::split(LayoutAxis axis, size_t position, int64_t factor) const {
  if (!isDefined_) return {};
  std::string_view fault = !axis.isPrimal() || !contains(axis) ? "it is not one of the primal axes"
                           : factorOf(axis)                    ? "it is split already"
                           : position > rank()                 ? "the position is past the end"
                           : factor < 1 || factor > INT32_MAX  ? "the factor must be between 1 and 2147483647"
                                                               : "";
  if (!fault.empty()) throw error("bad-layout", "cannot split `{}` of {}: {}", axis.letter(), name(), fault);
  std::vector<Dimension> dimensions = dimensions_;
  dimensions.insert(dimensions.begin() + static_cast<ptrdiff_t>(position), {axis.subordinate(), factor});
  return Layout(std::move(dimensions));
}

Layout Layout::expandPrimal(const Layout& other) const {
  if (!isDefined_) return {};
  std::vector<Dimension> dimensions;
  std::ranges::copy_if(other.dimensions_, std::back_inserter(dimensions), [&](const Dimension& dimension) {
    return dimension.axis.isPrimal() && !contains(dimension.axis);
  });
  dimensions.insert(dimensions.end(), dimensions_.begin(), dimensions_.end());
  return Layout(std::move(dimensions));
}

BijectiveLayout::BijectiveLayout(Layout source, Layout target)
    : source_(std::move(source)), target_(std::move(target)) {
  auto refuse = [&](const std::string& reason) {
    return error("bad-layout", "{} cannot be converted to {}: {}", source_.name(), target_.name(), reason);
  };
  for (const Layout* side : {&source_, &target_}) {
    if (!side->isDefined()) throw refuse("the undefined layout has no axes");
    for (size_t position = 0; position < side->rank(); ++position) {
      LayoutAxis primal = (*side)[static_cast<int64_t>(position)].primal();
      if (!source_.contains(primal) || !target_.contains(primal)) {
        throw refuse(fmt::format("they do not both have the axis `{}`", primal.letter()));
      }
    }
  }
}

std::vector<Expr> BijectiveLayout::forwardIndex(const std::vector<Expr>& index) const {
  return convertIndex(source_, target_, index);
}

std::vector<Expr> BijectiveLayout::backwardIndex(const std::vector<Expr>& index) const {
  return convertIndex(target_, source_, index);
}

std::vector<Expr> BijectiveLayout::forwardShape(const std::vector<Expr>& shape) const {
  return convertShape(source_, target_, shape);
}

std::vector<Expr> BijectiveLayout::backwardShape(const std::vector<Expr>& shape) const {
  return convertShape(target_, source_, shape);
}

IndexMap BijectiveLayout::indexMap() const {
  IndexMap map;
  for (size_t position = 0; position < source_.rank(); ++position) {
    LayoutAxis axis = source_[static_cast<int64_t>(position)];
    map.inputs.emplace_back(axis.subordinate().letter() + std::string(axis.isPrimal() ? "" : "_inner"),
                            kInt32);
  }
  map.outputs = forwardIndex({map.inputs.begin(), map.inputs.end()});
  return map;
}

IndexMap indexMapFromString(std::string_view text) {
  auto [source, target] = llvm::StringRef(text).split("->");
  if (source.size() == text.size()) return hexagonLayout(text);
  return BijectiveLayout(Layout(source.trim()), Layout(target.trim())).indexMap();
}

}  // namespace tirc

#include "tirc/compiler/layout_conversion.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <map>

#include "tirc/compiler/run/relayout.h"
#include "tirc/ir/arith/facts.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"

namespace tirc {
namespace {

std::vector<Expr> parseExtents(const std::vector<std::string>& words) {
  std::map<std::string, Var> names;
  std::vector<Expr> extents;
  for (const std::string& word : words) {
    const llvm::StringRef text = llvm::StringRef(word).trim(" ()[]");
    if (uint32_t number = 0; !text.getAsInteger(10, number)) {
      extents.push_back(intImm(number, kInt64));
    } else if (!text.empty() && llvm::isAlpha(text[0]) &&
               llvm::all_of(text, [](char c) { return llvm::isAlnum(c) || c == '_'; })) {
      extents.push_back(names.try_emplace(text.str(), text.str(), kInt64).first->second);
    } else {
      throw error("bad-argument", "`{}` is neither a name nor a number from 0 to {}", word, UINT32_MAX);
    }
  }
  return extents;
}

std::vector<Expr> constantsOf(const std::vector<int64_t>& numbers) {
  std::vector<Expr> constants;
  for (const int64_t number : numbers) constants.push_back(intImm(number, kInt64));
  return constants;
}

bool isConstant(const std::vector<Expr>& exprs) {
  return llvm::all_of(exprs, [](const Expr& expr) { return expr.constant().has_value(); });
}

int64_t elementsOf(const std::vector<Expr>& shape) {
  return Array::borrow(kInt8, evaluateShape(shape, {}), nullptr).elements();
}

}  // namespace

LayoutConversion::LayoutConversion(const std::string& source, const std::string& target)
    : name_(target.empty() ? source : source + "->" + target), map_(indexMapFromString(name_)) {
  const auto [from, to] = llvm::StringRef(name_).split("->");
  if (!to.empty()) pair_.emplace(Layout(from.trim()), Layout(to.trim()));
}

const BijectiveLayout& LayoutConversion::requirePair() const {
  if (!pair_)
    throw error("bad-argument", "going back from `{}` needs an array and its original shape", name_)
        .help("pass `--in` and `--shape`");
  return *pair_;
}

LayoutConversion LayoutConversion::reversed() const {
  return LayoutConversion(requirePair().target().name(), requirePair().source().name());
}

void LayoutConversion::requireRank(size_t rank, size_t wanted, std::string_view what) const {
  if (rank != wanted)
    throw error("bad-argument", "the {} has {} dimensions, but `{}` needs {}", what, rank, name_, wanted);
}

std::vector<Expr> LayoutConversion::forwardShape(const std::vector<Expr>& shape) const {
  requireRank(shape.size(), map_.inputs.size(), "shape");
  if (pair_) return Facts().simplify(pair_->forwardShape(shape));
  // Each output of a named layout is one digit of one axis: a whole cycle, or else the highest digit.
  std::vector<Expr> last;
  for (const Expr& extent : shape) last.push_back(extent - 1);
  std::vector<Expr> extents = map_.apply(last);
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const Expr& output = map_.outputs[axis];
    const bool cycles = anyNode(output, [](const Expr& node) { return node.op() == Op::FloorMod; });
    extents[axis] =
        cycles ? intImm(Facts().bounds(output).high + 1, kInt64) : Facts().simplify(extents[axis] + 1);
  }
  return extents;
}

std::vector<int64_t> LayoutConversion::forwardShape(const std::vector<int64_t>& shape) const {
  return evaluateShape(forwardShape(constantsOf(shape)), {});
}

std::string LayoutConversion::describe(const std::vector<std::string>& shape,
                                       const std::vector<std::string>& index) const {
  std::string text =
      fmt::format("map:     ({}) -> ({})\n",
                  toText(std::vector<Expr>(map_.inputs.begin(), map_.inputs.end())), toText(map_.outputs));
  const std::vector<Expr> oldShape = parseExtents(shape);
  if (!shape.empty()) {
    const std::vector<Expr> newShape = forwardShape(oldShape);
    text += fmt::format("shape:   ({}) -> ({})\n", toText(oldShape), toText(newShape));
    if (isConstant(oldShape)) {
      const int64_t total = elementsOf(newShape);
      const int64_t padding = total - elementsOf(oldShape);
      text += padding == 0 ? "padding: none\n" : fmt::format("padding: {} of {} elements\n", padding, total);
    }
  }
  if (index.empty()) return text;
  const std::vector<Expr> oldIndex = parseExtents(index);
  requireRank(oldIndex.size(), map_.inputs.size(), "index");
  for (const auto& [position, extent] : llvm::zip(oldIndex, oldShape)) {
    if (ge(position, extent).is(1))
      throw error("out-of-range", "the index ({}) is outside the shape ({})", toText(oldIndex),
                  toText(oldShape));
  }
  return text + fmt::format("index:   ({}) -> ({})\n", toText(oldIndex), toText(map_.apply(oldIndex)));
}

Array LayoutConversion::forward(const Array& array) const {
  requireRank(array.shape.size(), map_.inputs.size(), "array");
  Array result = Array::zeros(array.type, forwardShape(array.shape));
  Placement(map_, array.shape, result.shape).forward(array, result);
  return result;
}

Array LayoutConversion::backward(const Array& array, const std::vector<std::string>& shape) const {
  requireRank(array.shape.size(), map_.outputs.size(), "array");
  Array result = Array::zeros(
      array.type,
      evaluateShape(
          shape.empty() ? requirePair().backwardShape(constantsOf(array.shape)) : parseExtents(shape), {}));
  if (forwardShape(result.shape) != array.shape) {
    throw error("bad-argument", "the shape {} becomes {}, but the array has shape {}",
                shapeText(result.shape), shapeText(forwardShape(result.shape)), shapeText(array.shape));
  }
  Placement(map_, result.shape, array.shape).backward(array, result);
  return result;
}

}  // namespace tirc

// Swizzles shared buffers so that a column of 8 rows lies in 8 different groups of memory banks:
//
//   S[r, c]   becomes   S[r, ((c // 8) ^ s) * 8 + c % 8]
//
// where s is r % 8 for rows of 64 elements or a multiple, and r % 8 // 2 for other multiples of 32.

#include <algorithm>

#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/arith/facts.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"
#include "tirc/ir/traverse.h"

namespace tirc::lower {
namespace {

constexpr std::string_view kKey = "permuted_layout";
constexpr int64_t kGroup = 8;
constexpr int64_t kFullRow = 64;

bool asksForSwizzle(const Block& block) {
  const AttrValue* value = block.annotations.find(kKey);
  if (!value) return false;
  return value->as<std::string>() ? !value->as<std::string>()->empty() : value->integer().value_or(0) != 0;
}

bool canSwizzle(const Buffer& buffer) {
  return buffer.rank() >= 2 && (buffer->scope == "shared" || buffer->scope.starts_with("shared."));
}

class Swizzler {
 public:
  explicit Swizzler(const Function& function) : function_(function) {}

  Stmt run() { return rewrite(function_.body, {Facts(function_)}); }

 private:
  struct Place {
    Facts facts;
    bool isSwizzled = false;
    Span span;
  };
  struct Element {
    Buffer buffer;
    std::vector<Expr> indices;
  };

  Stmt rewrite(const Stmt& stmt, Place place);
  Expr rewrite(const Expr& expr, const Place& place);
  Expr rewriteMatrixCall(const Expr& expr, const Place& place);
  std::optional<Element> swizzle(Element element, const Place& place);
  Expr swizzleColumn(const Buffer& buffer, const Expr& row, const Expr& column, const Place& place) const;
  Buffer ownerOf(Buffer buffer) const;
  /// Records a use, and refuses one that disagrees with an earlier one.
  void noteUse(const Buffer& buffer, bool isSwizzled, Span span);

  const Function& function_;
  BufferMap<Region> sources_;
  BufferMap<std::pair<bool, Span>> firstUses_;
};

Buffer Swizzler::ownerOf(Buffer buffer) const {
  while (sources_.contains(buffer)) buffer = sources_.at(buffer).buffer;
  return buffer;
}

void Swizzler::noteUse(const Buffer& buffer, bool isSwizzled, Span span) {
  auto [wasSwizzled, firstSpan] = firstUses_.try_emplace(buffer, isSwizzled, span).first->second;
  if (wasSwizzled == isSwizzled) return;
  throw error("swizzle-mismatch", "`{}` is swizzled in one place and plain in another", buffer->name)
      .at(function_.locate(isSwizzled ? firstSpan : span), "plain here")
      .at(function_.locate(isSwizzled ? span : firstSpan), "swizzled here")
      .help(
          "annotate every block that touches it with `permuted_layout`, and reach it only by loads, stores, "
          "`ldmatrix` and `mma_store`");
}

Expr Swizzler::swizzleColumn(const Buffer& buffer, const Expr& row, const Expr& column,
                             const Place& place) const {
  std::optional<int64_t> rows = buffer->shape[buffer.rank() - 2].constant();
  std::optional<int64_t> width = buffer->shape.back().constant();
  bool isFull = width && *width % kFullRow == 0;
  if (!rows || !width || (!isFull && (*width % (kFullRow / 2) != 0 || *rows % 2 != 0))) {
    throw error("swizzle-shape", "`{}` cannot be swizzled, since its shape is ({})", buffer->name,
                toText(buffer->shape))
        .at(function_.locate(place.span))
        .help(
            "the last two extents must be constants: rows of a multiple of 64 elements, or an even number of "
            "rows of a multiple of 32");
  }
  const Facts& facts = place.facts;
  Expr shift = floorDiv(facts.simplify(floorMod(row, kGroup)), isFull ? 1 : 2);
  return binary(Op::BitXor, facts.simplify(floorDiv(column, kGroup)), shift) * kGroup +
         facts.simplify(floorMod(column, kGroup));
}

/// Nothing if the access stays as it is. An access through a matched view becomes one to its source.
std::optional<Swizzler::Element> Swizzler::swizzle(Element element, const Place& place) {
  Buffer owner = ownerOf(element.buffer);
  if (!canSwizzle(owner)) return std::nullopt;
  noteUse(owner, place.isSwizzled, place.span);
  if (!place.isSwizzled) return std::nullopt;
  auto& [buffer, indices] = element;
  while (buffer != owner) {
    const Region& source = sources_.at(buffer);
    indices.insert(indices.begin(), source.ranges.size() - indices.size(), intImm(0));
    for (size_t axis = 0; axis < indices.size(); ++axis)
      indices[axis] = source.ranges[axis].min + indices[axis];
    buffer = source.buffer;
  }
  indices.back() = swizzleColumn(buffer, indices[indices.size() - 2], indices.back(), place);
  return element;
}

/// Null unless the call reaches a shared buffer through an access pointer.
Expr Swizzler::rewriteMatrixCall(const Expr& expr, const Place& place) {
  bool loads = expr.op() == Op::LoadMatrix;
  size_t position = loads ? 5 : 2;
  const Expr& pointer = expr[position];
  if (pointer.op() != Op::AccessPtr || !pointer[1].as<BufferData>()) return {};
  Buffer buffer = ownerOf(pointer[1].as<BufferData>()->buffer);
  if (!canSwizzle(buffer)) return {};
  noteUse(buffer, true, place.span);

  std::vector<Expr> operands;
  for (const Expr& operand : expr.operands())
    operands.push_back(&operand == &pointer ? operand : rewrite(operand, place));
  Expr offset = rewrite(pointer[2], place);
  if (loads) offset = offset + std::exchange(operands.back(), intImm(0));
  size_t rowAxis = buffer.rank() - 2;
  Expr pitch = buffer->strides.empty() ? buffer->shape.back() : buffer->strides[rowAxis];
  Expr line = place.facts.simplify(floorDiv(offset, pitch));
  Expr row = rowAxis == 0 ? line : floorMod(line, buffer->shape[rowAxis]);
  std::vector<Expr> fields = pointer.operands();
  fields[2] = line * pitch + swizzleColumn(buffer, row, floorMod(offset, pitch), place);
  operands[position] = withOperands(pointer, std::move(fields));
  return withOperands(expr, std::move(operands));
}

Expr Swizzler::rewrite(const Expr& expr, const Place& place) {
  if (place.isSwizzled && (expr.op() == Op::LoadMatrix || expr.op() == Op::MmaStore)) {
    if (Expr swizzled = rewriteMatrixCall(expr, place)) return swizzled;
  }
  // What is read or written through a pointer is not known, so it cannot be swizzled.
  const Expr& target = expr.op() == Op::AddressOf ? expr[0] : expr;
  if (const auto* data = target.as<BufferData>()) noteUse(ownerOf(data->buffer), false, place.span);
  if (&target != &expr) noteUse(ownerOf(target.as<Load>()->buffer), false, place.span);

  Expr inner = mapOperands(expr, [&](const Expr& operand) { return rewrite(operand, place); });
  const auto* access = inner.as<Load>();
  std::optional<Element> moved = access ? swizzle({access->buffer, access->indices()}, place) : std::nullopt;
  return moved ? load(moved->buffer, moved->indices, access->mask(), access->span) : inner;
}

Stmt Swizzler::rewrite(const Stmt& stmt, Place place) {
  if (stmt.span()) place.span = stmt.span();
  if (const auto* loop = stmt.as<For>()) place.facts = place.facts.with(*loop);
  if (const auto* declaration = stmt.as<DeclBuffer>())
    noteUse(ownerOf(declaration->source), false, place.span);
  const auto* block = stmt.as<Block>();
  bool isAnnotated = block && asksForSwizzle(*block);
  place.isSwizzled = place.isSwizzled || isAnnotated;
  if (block) {
    for (const BlockIter& iter : block->iters) place.facts = place.facts.withValue(iter.var, iter.binding);
    for (const MatchBuffer& match : block->matches) sources_.emplace(match.view, match.source);
  }

  Stmt result = mapOwnExprs(stmt, [&](const Expr& expr) { return rewrite(expr, place); });
  result = mapChildren(result, [&](const Stmt& child) { return rewrite(child, place); });
  if (isAnnotated) {
    Block plain = result.to<Block>();
    plain.annotations.erase(kKey);
    return plain;
  }
  const auto* store = result.as<Store>();
  std::optional<Element> moved = store ? swizzle({store->buffer, store->indices}, place) : std::nullopt;
  return moved ? Store{moved->buffer, moved->indices, store->value, store->mask, store->span} : result;
}

}  // namespace

Stmt injectPermutedLayout(const Function& function, const PassContext&) { return Swizzler(function).run(); }

}  // namespace tirc::lower

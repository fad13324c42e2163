#include "tirc/schedule/primitives/transform_layout.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/analysis/regions.h"
#include "tirc/ir/build.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/primitives/index_maps.h"
#include "tirc/schedule/primitives/layout_padding.h"

namespace tirc {
namespace {

/// The type of the buffer's extents, or int64 where a flat index or the map needs it.
DType indexTypeOf(const Buffer& buffer, const IndexMap& map) {
  double elements = 1;
  bool isWide = false;
  for (const Expr& size : buffer->shape) {
    elements *= static_cast<double>(size.constant().value_or(1));
    isWide = isWide || size.type().bits == 64;
  }
  for (const Expr& output : map.outputs) {
    isWide = isWide || anyNode(output, [](const Expr& node) {
               return node.constant() && wrapToType(*node.constant(), kInt32) != node.constant();
             });
  }
  return isWide || elements > static_cast<double>(Interval::of(kInt32).high) ? kInt64 : kInt32;
}

/// One buffer's change of layout.
class Relayout {
 public:
  Relayout(const Edit& edit, const Buffer& old, const IndexMap& given)
      : edit_(edit), old_(old), facts_(edit.function) {
    requireMapInputs(given, old.rank(), fmt::format("dimension of `{}`", old->name));
    type_ = indexTypeOf(old, given);
    map_ = retyped(given, type_);
    mapping_.results = map_.outputs;
    for (auto [input, size] : llvm::zip_equal(map_.inputs, old->shape)) {
      mapping_.domain.push_back({input, rangeOf(cast(type_, size))});
    }
    for (const Expr& divisor : symbolicDivisors()) facts_ = facts_.assuming(gt(divisor, 0));
    BufferNode fields = *old;
    fields.shape = shapeOfImage(facts_, mapping_);
    fields.strides.clear();
    if (!map_.separators.empty()) fields.axisSeparators = map_.separators;
    std::erase_if(fields.axisSeparators, [&](int axis) { return axis >= std::ssize(fields.shape); });
    buffer_ = Buffer(std::move(fields));
  }

  const Buffer& buffer() const { return buffer_; }
  const IndexMap& map() const { return map_; }

  /// What the map divides by without knowing it to be positive.
  std::vector<Expr> symbolicDivisors() const {
    std::vector<Expr> divisors;
    Facts facts = within(Facts(edit_.function), mapping_.domain);
    for (const Expr& output : map_.outputs) {
      walk(output, [&](const Expr& node) {
        if (node.op() != Op::FloorDiv && node.op() != Op::FloorMod) return;
        const Expr& divisor = node[1];
        bool isListed = llvm::any_of(divisors, [&](const Expr& other) { return equal(other, divisor); });
        if (!isListed && !divisor.constant() && !usesAny(divisor, map_.inputs) &&
            !facts.prove(gt(divisor, 0))) {
          divisors.push_back(divisor);
        }
      });
    }
    return divisors;
  }

  /// Refuses a collision. With `promised`, only one that can be shown.
  void requireInjective(bool promised) const {
    Injectivity injectivity = isInjective(facts_, mapping_);
    if (injectivity || (promised && !injectivity.answer.refuted())) return;
    if (injectivity.answer.refuted()) {
      throw error("layout-collision", "two elements of `{}` would share one place: {}", old_->name,
                  injectivity.collision)
          .help("keep every digit of every index, as in `lambda i: (i // 4, i % 4)`");
    }
    throw error("layout-collision", "cannot prove that the map gives each element of `{}` a place of its own",
                old_->name)
        .help("if it does, pass `assume_injective_transform=True`");
  }

  /// Nothing if every new position holds an element. The padding's value is left null.
  std::optional<Padding> findPadding() const {
    if (hasAsManyElements()) return std::nullopt;
    Padding padding{.buffer = buffer_, .elements = elementsOf(buffer_->shape, "axis")};
    for (auto [element, output] : llvm::zip_equal(padding.elements, map_.outputs)) {
      if (usesAny(output, map_.inputs) && output.as<VarNode>())
        element.var = Var(Var::from(output).name(), type_);
    }
    Facts facts = within(facts_, padding.elements);
    std::optional<Preimage> inverse = invert(facts, mapping_, indicesOf(padding.elements));
    if (!inverse) {
      throw error("index-not-invertible", "cannot tell which positions of the new `{}` are padding",
                  old_->name)
          .help(
              "use a map that splits, fuses, permutes or offsets the indices, or pass "
              "`assume_injective_transform=True` to leave any holes alone");
    }
    Expr reached = unprovedPart(facts, inverse->condition);
    if (!reached) return std::nullopt;
    padding.condition = boolImm(false);
    for (const Expr& part : conjuncts(reached)) {
      padding.condition = either(padding.condition, part.op() == Op::Lt   ? le(part[1], part[0])
                                                    : part.op() == Op::Le ? lt(part[1], part[0])
                                                                          : logicalNot(part));
    }
    padding.oldIndices = inverse->point;
    return padding;
  }

  Stmt applyTo(const Stmt& body) const {
    auto indices = [&](const Facts& facts, const std::vector<Expr>& old) { return mapped(facts, old); };
    auto ranges = [&](const Facts& facts, const std::vector<Range>& old, const Buffer& view) {
      return view ? viewed(facts, old, view) : bounded(facts, old);
    };
    return redirect(facts_, body, {old_, buffer_, indices, ranges});
  }

 private:
  bool hasAsManyElements() const {
    auto count = [](const Buffer& buffer) {
      Expr product = intImm(1, kInt64);
      for (const Expr& size : buffer->shape) product = product * size;
      return product;
    };
    return facts_.provesEqual(count(old_), count(buffer_));
  }

  std::vector<Expr> mappedScalars(const Facts& facts, const std::vector<Expr>& old) const {
    std::vector<Expr> indices = substitute(map_.outputs, valuesAt(mapping_.domain, old));
    // A bare iterator stays even if it has one value, for the steps that match on it.
    for (Expr& index : indices) index = index.kind() == ExprKind::Var ? index : facts.simplify(index);
    return indices;
  }

  std::vector<Expr> mapped(const Facts& facts, std::vector<Expr> old) const {
    if (old.empty() || !old.back().type().isVector()) return mappedScalars(facts, old);
    Expr vector = old.back();
    int lanes = vector.type().lanes;
    Var lane("lane", type_);
    Facts inLanes = facts.with(lane, rangeOf(intImm(lanes, type_)));
    if (vector.op() == Op::Ramp && !map_.outputs.empty()) {
      old.back() = vector[0] + vector[1] * lane;
      std::vector<Expr> indices = mappedScalars(inLanes, old);
      std::optional<Strided> last = asStrided(inLanes, indices.back(), lane);
      if (last &&
          llvm::none_of(llvm::drop_end(indices), [&](const Expr& index) { return uses(index, lane); })) {
        indices.back() = ramp(last->base, last->stride, lanes);
        return indices;
      }
    }
    throw error("opaque-access", "the vector access `{}[..., {}]` would not stay within one row", old_->name,
                toText(vector))
        .help("write it as a loop, and vectorize that after changing the layout");
  }

  /// The corners of a region, as offsets from its start and the new indices there.
  std::pair<Domain, std::vector<Expr>> offsetsOver(const Facts& facts,
                                                   const std::vector<Range>& ranges) const {
    Domain offsets;
    std::vector<Expr> old;
    for (const Range& range : ranges) {
      offsets.push_back({Var("offset", type_), rangeOf(cast(type_, range.extent))});
      old.push_back(range.extent.is(1) ? range.min : range.min + offsets.back().var);
    }
    return {offsets, mappedScalars(within(facts, offsets), old)};
  }

  std::vector<Range> bounded(const Facts& facts, const std::vector<Range>& ranges) const {
    auto [offsets, indices] = offsetsOver(facts, ranges);
    std::vector<Range> box = wholeRegion(buffer_).ranges;
    for (auto [range, index] : llvm::zip_equal(box, indices)) {
      if (!usesAny(index, variablesOf(offsets))) {
        range = pointAt(index);
      } else if (Bounds bounds = relax(facts, index, offsets); bounds.low && bounds.high) {
        range = {bounds.low, facts.simplify(bounds.high - bounds.low + 1)};
      }
    }
    return box;
  }

  /// A view survives if its elements are still a box, with the same axes in the same order.
  std::vector<Range> viewed(const Facts& facts, const std::vector<Range>& ranges, const Buffer& view) const {
    auto [offsets, indices] = offsetsOver(facts, ranges);
    std::vector<Range> box = bounded(facts, ranges);
    bool survives = view.rank() <= box.size() && !fixesStrides(view);
    for (size_t back = 1; survives && back <= box.size(); ++back) {
      const Range& range = box[box.size() - back];
      Expr offset = back <= view.rank() ? Expr(offsets[offsets.size() - back].var) : intImm(0);
      survives = within(facts, offsets).provesEqual(indices[box.size() - back], range.min + offset);
    }
    if (survives) return box;
    throw error("opaque-access", "the view `{}` would no longer be a box of `{}`", view->name, old_->name)
        .at(edit_.function.locate(view->span))
        .help("change the layout before `tensorize`, or keep the view's axes whole and last");
  }

  const Edit& edit_;
  Buffer old_;
  Facts facts_;
  DType type_;
  IndexMap map_;
  Mapping mapping_;
  Buffer buffer_;
};

/// The pad value at the new indices `elements`.
Expr padValueAt(const IndexMap& function, const Buffer& old, const Relayout& relayout,
                const Domain& elements) {
  if (function.outputs.size() != 1) {
    throw error("bad-pad-value", "the pad value must be one value, but its function gives {}",
                function.outputs.size());
  }
  requireMapInputs(function, elements.size(), "new dimension");
  Expr value = function.apply(indicesOf(elements)).front();
  DType given = function.outputs.front().type();
  // Arithmetic on the indices has whichever type they have.
  bool isIndexArithmetic =
      usesAny(value, variablesOf(elements)) && given.isInteger() && old->type.isInteger();
  if (given != old->type && !isIndexArithmetic) {
    throw error("bad-pad-value", "the pad value {} is {}, but `{}` holds {}", toText(value), given.name(),
                old->name, old->type.name())
        .help(fmt::format("write it as `T.{}(...)`", old->type.name()));
  }
  return rewrite(cast(old->type, value), [&](const Expr& node) {
    const auto* read = node.as<Load>();
    if (node.as<BufferData>() || hasEffects(node.op()) ||
        (read && (read->buffer != old || node.operands().size() != elements.size()))) {
      throw error("bad-pad-value", "the pad value may read only `{}` itself, at new indices, but has `{}`",
                  old->name, toText(node));
    }
    return read ? load(relayout.buffer(), read->indices()) : node;
  });
}

/// Gives each block that lists the buffer the region that its body now touches, in the same place of its
/// lists.
Stmt tightenRegions(const Stmt& body, const Buffer& buffer) {
  return rewrite(body, mayMention(buffer), [&](const Stmt& stmt) -> Stmt {
    const auto* block = stmt.as<Block>();
    if (!block || (!findRegion(block->reads, buffer) && !findRegion(block->writes, buffer))) return stmt;
    BlockRegions inferred = inferRegions(*block);
    Block copy = *block;
    for (auto [listed, found] :
         {std::pair(&copy.reads, &inferred.reads), std::pair(&copy.writes, &inferred.writes)}) {
      for (Region& region : *listed) {
        if (const Region* tight = region.buffer == buffer ? findRegion(*found, buffer) : nullptr)
          region = *tight;
      }
    }
    return copy;
  });
}

/// Refuses uses that depend on the old positions in a way that no new index can follow.
void requireNoAddresses(const Edit& edit, const Buffer& buffer) {
  const Stmt& body = edit.function.body;
  Stmt use = findAddressUse(body, buffer);
  bool usesStrides = llvm::any_of(buffer->strides, [&](const Expr& stride) {
    return stride.kind() == ExprKind::Var && uses(body, Var::from(stride)) &&
           llvm::none_of(buffer->shape, [&](const Expr& size) { return uses(size, Var::from(stride)); });
  });
  if (!use && !usesStrides) return;
  throw error("opaque-access", "`{}` is also used through its {}, which would still assume the old layout",
              buffer->name, use ? "address" : "strides")
      .at(edit.locate(use))
      .help("change the layout of a copy made by `cache_read` or `cache_write`, or do so before `tensorize`");
}

}  // namespace

void TransformLayout::apply(Edit& edit) const {
  const Buffer& old = buffer.buffer;
  requireOwner(edit, edit.pathTo(block), old);
  requireNoAddresses(edit, old);
  Relayout relayout(edit, old, map);
  relayout.requireInjective(assumeInjective);
  std::optional<size_t> parameter = parameterIndex(edit.function, old);
  std::optional<Padding> padding;
  if (!assumeInjective) padding = relayout.findPadding();
  PadValue recorded;
  if (padValue.function) {
    Domain elements = padding ? padding->elements : elementsOf(relayout.buffer()->shape, "axis");
    Expr value = padValueAt(*padValue.function, old, relayout, elements);
    if (padding) {
      padding->value = value;
      recorded.function = IndexMap{variablesOf(elements), {value}};
    }
  } else if (padding) {
    throw error("padding-needs-value", "the new shape ({}) of `{}` has padding",
                toText(relayout.buffer()->shape), old->name)
        .note(fmt::format("the padding is where {}", toText(padding->condition)))
        .help(fmt::format("say what it holds, such as `pad_value=T.{}(0)` or `pad_value=T.undef()`",
                          old->type.name()))
        .help("or pass `assume_injective_transform=True` to leave it alone");
  }

  Stmt body = edit.function.body;
  if (padding && !readsMemory(padding->value)) body = padWhileSweeping(body, old, *padding);
  bool isPadded = !body.same(edit.function.body);
  Block root = relayout.applyTo(body).to<Block>();
  for (const Expr& divisor : relayout.symbolicDivisors()) {
    root.body = sequence(
        {Assert{gt(divisor, 0), fmt::format("the layout of {} needs {} > 0", old->name, toText(divisor))},
         root.body});
  }
  edit.function.body = root;
  if (parameter) {
    edit.function.params[*parameter].buffer = relayout.buffer();
    edit.parameterLayouts.push_back(
        {*parameter, old->shape, relayout.buffer()->shape, relayout.map(), recorded});
  }
  if (padding && !isPadded) padSeparately(edit, *padding);
  edit.function.body = tightenRegions(edit.function.body, relayout.buffer());
}

}  // namespace tirc

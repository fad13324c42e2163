#include "tirc/schedule/primitives/storage.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/ir/build.h"
#include "tirc/schedule/primitives/buffer_rewrite.h"

namespace tirc {
namespace {

/// Copies of a buffer and of its views, each changed in the same way.
BufferMap<Buffer> changedWithViews(const Function& function, const Buffer& buffer,
                                   Callback<void(BufferNode&)> change) {
  std::vector<Buffer> buffers = viewsOf(function.body, buffer);
  buffers.push_back(buffer);
  BufferMap<Buffer> changed;
  for (const Buffer& old : buffers) {
    BufferNode fields = *old;
    change(fields);
    changed[old] = Buffer(std::move(fields));
  }
  return changed;
}

std::vector<AttrValue> alignmentsOf(const Edit& edit, const Stmt& stmt) {
  const Block& block = stmt.to<Block>();
  const AttrValue* value = block.annotations.find(kDimensionAlignmentKey);
  if (!value) return {};
  auto isAlignment = [](const AttrValue& entry) {
    const auto* numbers = entry.as<std::vector<AttrValue>>();
    return numbers && numbers->size() == 4 &&
           llvm::all_of(*numbers, [](const AttrValue& number) { return number.integer().has_value(); });
  };
  const auto* entries = value->as<std::vector<AttrValue>>();
  if (entries && llvm::all_of(*entries, isAlignment)) return *entries;
  throw error("bad-alignment",
              "the `{}` annotation of block `{}` is not a list of [buffer index, axis, factor, offset]",
              kDimensionAlignmentKey, block.name)
      .at(edit.locate(stmt));
}

}  // namespace

void SetScope::apply(Edit& edit) const {
  edit.keepsLoopKindsLegal = true;
  Path path = edit.pathTo(block);
  if (buffer.buffer->scope == scope) return;
  requireStorageScope(scope);
  requireScratch(edit, path, buffer.buffer, "`cache_write` makes a scratch buffer in any scope");
  BufferMap<Buffer> moved = changedWithViews(edit.function, buffer.buffer, [&](BufferNode& fields) {
    fields.name += "_" + scope;
    fields.scope = scope;
  });
  edit.function.body = replaceBuffers(edit.function.body, moved);
}

void StorageAlign::apply(Edit& edit) const {
  edit.keepsLoopKindsLegal = true;
  Path path = edit.pathTo(block);
  auto rank = static_cast<int64_t>(buffer.buffer.rank());
  if (axis < -rank || axis >= rank) {
    throw error("bad-alignment", "`{}` has {} dimensions, so it has no axis {}", buffer.buffer->name, rank,
                axis);
  }
  if (factor <= 0) throw error("bad-alignment", "the factor must be positive, but is {}", factor);
  if (offset < 0) throw error("bad-alignment", "the offset must not be negative, but is {}", offset);
  requireScratch(edit, path, buffer.buffer, "`cache_write` makes a scratch buffer, whose strides are free");

  int64_t dimension = floorMod(axis, rank);
  AttrValue entry{std::vector<AttrValue>{{int64_t{buffer.index}}, {dimension}, {factor}, {offset}}};
  std::vector<AttrValue> entries = alignmentsOf(edit, path.back());
  auto earlier = llvm::find_if(entries, [&](const AttrValue& other) {
    const auto& numbers = *other.as<std::vector<AttrValue>>();
    return numbers[0].integer() == buffer.index && numbers[1].integer() == dimension;
  });
  if (earlier == entries.end()) {
    entries.push_back(entry);
  } else {
    *earlier = entry;
  }
  Block annotated = path.back().to<Block>();
  annotated.annotations.set(std::string(kDimensionAlignmentKey), {entries});
  edit.replace(path, annotated);
}

void UnsafeSetDType::apply(Edit& edit) const {
  Path path = edit.pathTo(block);
  const Buffer& old = buffer.buffer;
  std::optional<DType> stored = DType::parse(type);
  if (!stored || stored->isVoid() || stored->isHandle() || stored->lanes != old->type.lanes) {
    throw error("bad-element-type", "`{}` cannot hold the {} elements of `{}`", type, old->type.name(),
                old->name)
        .help("name a numeric type with the same number of lanes, such as \"float16\"");
  }
  if (*stored == old->type) return;
  requireScratch(edit, path, old, "`cache_write` makes a scratch buffer, whose type is free");
  if (Stmt use = findAddressUse(edit.function.body, old)) {
    throw error("opaque-access", "`{}` is also used through its address, where no conversion can be added",
                old->name)
        .at(edit.locate(use));
  }
  BufferMap<Buffer> converted =
      changedWithViews(edit.function, old, [&](BufferNode& fields) { fields.type = *stored; });
  Stmt body = rewriteExprs(edit.function.body, [&](const Expr& node) {
    const auto* read = node.as<Load>();
    if (!read || !converted.contains(read->buffer)) return node;
    return cast(node.type(), load(converted.at(read->buffer), read->indices(), read->mask(), read->span));
  });
  body = rewrite(body, [&](const Stmt& stmt) -> Stmt {
    if (!stmt.as<Store>() || !converted.contains(stmt.to<Store>().buffer)) return stmt;
    Store store = stmt.to<Store>();
    store.value = cast(stored->withLanes(store.value.type().lanes), store.value);
    return store;
  });
  edit.function.body = replaceBuffers(body, converted);
}

void SetAxisSeparator::apply(Edit& edit) const {
  edit.keepsLoopKindsLegal = true;
  const Buffer& old = buffer.buffer;
  requireOwner(edit, edit.pathTo(block), old);
  BufferNode fields = *old;
  fields.axisSeparators.clear();
  for (int64_t axis : separators) {
    int64_t lowest = fields.axisSeparators.empty() ? 0 : fields.axisSeparators.back();
    if (axis < lowest || axis > std::ssize(old->shape)) {
      throw error("bad-axis-separator", "a separator cannot stand before axis {} of `{}`", axis, old->name)
          .help(fmt::format("list axes from 0 to {} in increasing order", old.rank()));
    }
    fields.axisSeparators.push_back(static_cast<int>(axis));
  }
  Buffer separated(std::move(fields));
  edit.function.body = replaceBuffers(edit.function.body, {{old, separated}});
  if (std::optional<size_t> index = parameterIndex(edit.function, old))
    edit.function.params[*index].buffer = separated;
}

}  // namespace tirc

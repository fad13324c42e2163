// Every buffer becomes a dense row of elements with no offset: a parameter through a view, scratch by a new
// declaration. On a machine with chunk tables, a parameter with an axis separator becomes [chunk, offset].

#include <llvm/ADT/STLExtras.h>

#include "tirc/compiler/lower/accesses.h"
#include "tirc/compiler/lower/loops.h"
#include "tirc/compiler/lower/passes.h"
#include "tirc/ir/build.h"
#include "tirc/ir/chunks.h"

namespace tirc::lower {
namespace {

bool isFlat(const Buffer& buffer) {
  return buffer.rank() == 1 && buffer->strides.empty() && (!buffer->elemOffset || buffer->elemOffset.is(0));
}

/// The elements from the data pointer to the end of the last element.
Expr elementCount(const Buffer& buffer) {
  Element last{buffer};
  Expr count = intImm(1, kInt64);
  for (const Expr& extent : buffer->shape) {
    last.indices.push_back(cast(kInt64, extent) - 1);
    count = count * cast(kInt64, extent);
  }
  if (!buffer->strides.empty()) return maxOf(flatIndex(last, kInt64) + 1, 0);
  return buffer->elemOffset ? count + buffer->elemOffset : count;
}

/// The dimensions before and after the first axis separator, each as a buffer of its own.
std::pair<Buffer, Buffer> splitAtSeparator(const Buffer& buffer) {
  auto separator = buffer->shape.begin() + buffer->axisSeparators.front();
  return {Buffer({.shape = {buffer->shape.begin(), separator}}),
          Buffer({.shape = {separator, buffer->shape.end()}})};
}

class Flattener {
 public:
  Flattener(const Function& function, const PassContext& context) : function_(function), context_(context) {}

  Stmt run() {
    for (const Param& param : function_.params) {
      if (param.buffer) declare(param.buffer, isChunked(param.buffer));
    }
    Stmt body = flatten(function_.body);
    for (const Param& param : llvm::reverse(function_.params)) {
      if (param.buffer && used_.contains(param.buffer) && flat_.at(param.buffer) != param.buffer) {
        body = DeclBuffer{flat_.at(param.buffer), param.buffer, body};
      }
    }
    return simplify(facts_, body);
  }

 private:
  bool isChunked(const Buffer& buffer) const {
    return context_.machine.hasChunkTables && liesInChunks(buffer);
  }

  Buffer declare(const Buffer& buffer, bool inChunks = false) {
    if (isFlat(buffer) && buffer->axisSeparators.empty()) return flat_[buffer] = buffer;
    BufferNode fields{.name = buffer->name,
                      .type = buffer->type,
                      .scope = buffer->scope,
                      .alignment = buffer->alignment,
                      .span = buffer->span};
    if (inChunks) {
      auto [chunks, offsets] = splitAtSeparator(buffer);
      fields.shape = {elementCount(chunks), elementCount(offsets)};
      fields.axisSeparators = {1};
    } else {
      fields.shape = {elementCount(buffer)};
    }
    fields.shape = facts_.simplify(fields.shape);
    return flat_[buffer] = Buffer(std::move(fields));
  }

  Error chunkError(const Buffer& buffer, std::string_view what) const {
    return error("cannot-compile", "`{}` lies in separate chunks on this target, and {}", buffer->name, what)
        .at(function_.locate(buffer->span))
        .help("remove its axis separator");
  }

  /// A view of a chunk table has the same chunks, whatever its own shape.
  Buffer declareView(const Buffer& view, const Buffer& source) {
    if (source.rank() == 1) return declare(view);
    Expr bytes = source->shape[1] * source->type.bytes();
    if (!facts_.simplify(floorMod(bytes, view->type.bytes())).is(0))
      throw chunkError(view, "they do not hold a whole number of its elements");
    return flat_[view] =
               Buffer({.name = view->name,
                       .type = view->type,
                       .shape = {source->shape[0], facts_.simplify(floorDiv(bytes, view->type.bytes()))},
                       .axisSeparators = {1},
                       .span = view->span});
  }

  /// A shape that overflows must be refused before its product wraps.
  void checkSize(const Buffer& buffer) const {
    Interval bytes = Interval::point(buffer->type.bytes());
    for (const Expr& extent : buffer->shape)
      bytes = bytes * Interval::point(std::max<int64_t>(extent.constant().value_or(1), 0));
    int64_t limit = std::min(kMaxScratchBytes, Interval::of(context_.indexType()).high);
    if (bytes.high <= limit) return;
    throw error("too-large", "scratch buffer `{}` is larger than the {} bytes that one may have",
                buffer->name, limit)
        .at(function_.locate(buffer->span))
        .help("use `compute_at` or `compute_inline`, so that less of it is alive at a time");
  }

  const Buffer& use(const Buffer& buffer) {
    used_.insert(buffer);
    return flat_.at(buffer);
  }

  Element flatten(const Element& element) {
    const Buffer& flat = use(element.buffer);
    DType type = context_.indexType();
    if (flat.rank() == 1) return {flat, {flatIndex(element, type)}};
    if (!parameterIndex(function_, element.buffer)) {
      Expr index = flatIndex(element, type);
      if (index.type().isVector()) throw chunkError(element.buffer, "a vector may cross them");
      Expr length = cast(type, flat->shape[1]);
      return {flat, {floorDiv(index, length), floorMod(index, length)}};
    }
    auto [chunks, offsets] = splitAtSeparator(element.buffer);
    if (!element.indices.empty() && element.indices.size() == chunks.rank() &&
        element.indices.back().type().isVector())
      throw chunkError(element.buffer, "a vector may cross them");
    auto separator = element.indices.begin() + static_cast<ptrdiff_t>(chunks.rank());
    return {flat,
            {flatIndex({chunks, {element.indices.begin(), separator}}, type),
             flatIndex({offsets, {separator, element.indices.end()}}, type)}};
  }

  Stmt flatten(const Stmt& stmt) {
    Stmt result = stmt;
    if (const auto* allocation = stmt.as<Allocate>()) {
      Allocate copy = *allocation;
      for (Buffer& buffer : copy.buffers) {
        checkSize(buffer);
        buffer = declare(buffer);
      }
      result = std::move(copy);
    } else if (const auto* alias = stmt.as<DeclBuffer>()) {
      Buffer source = use(alias->source);
      result = DeclBuffer{declareView(alias->view, source), source, alias->body, alias->span};
    }
    result = redirectOwnAccesses(result, [&](const Element& element) { return flatten(element); });
    result = mapOwnExprs(result, [&](const Expr& expr) {
      return rewrite(expr, [&](const Expr& node) {
        const auto* data = node.op() == Op::AccessPtr ? node[1].as<BufferData>() : nullptr;
        if (data && data->buffer.rank() == 2 && isChunked(data->buffer))
          throw chunkError(data->buffer, "one pointer cannot reach them all");
        return node.as<BufferData>() ? bufferData(use(node.as<BufferData>()->buffer)) : node;
      });
    });
    return mapChildren(result, [&](const Stmt& child) { return flatten(child); });
  }

  const Function& function_;
  const PassContext& context_;
  Facts facts_{function_};
  BufferMap<Buffer> flat_;
  BufferSet used_;
};

}  // namespace

Stmt flattenBuffers(const Function& function, const PassContext& context) {
  return Flattener(function, context).run();
}

}  // namespace tirc::lower

#include "tirc/codegen/signature.h"

#include <llvm/Support/MathExtras.h>

#include <unordered_set>

#include "tirc/codegen/backend.h"
#include "tirc/ir/build.h"
#include "tirc/ir/chunks.h"

namespace tirc {
namespace {

constexpr std::string_view kVtcmScope = "global.vtcm";

/// The buffers that may be written, directly, through a view or through a pointer.
std::unordered_set<NodeId> writtenBuffers(const Function& function) {
  std::unordered_set<NodeId> written;
  std::vector<const DeclBuffer*> views;
  walk(function.body, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) written.insert(store->buffer->id);
    if (const auto* declaration = stmt.as<DeclBuffer>()) views.push_back(declaration);
  });
  walkExprs(function.body, [&](const Expr& expr) {
    if (const auto* data = expr.as<BufferData>()) written.insert(data->buffer->id);
    if (expr.op() == Op::AddressOf && expr[0].as<Load>()) written.insert(expr[0].as<Load>()->buffer->id);
  });
  for (auto view = views.rbegin(); view != views.rend(); ++view) {
    if (written.contains((*view)->view->id)) written.insert((*view)->source->id);
  }
  return written;
}

void describeChunks(Argument& argument) {
  const Buffer& buffer = argument.buffer;
  argument.chunks = argument.chunkElements = intImm(1);
  for (size_t axis = 0; axis < buffer.rank(); ++axis) {
    Expr& product = axis < buffer->axisSeparators.front() ? argument.chunks : argument.chunkElements;
    product = product * buffer->shape[axis];
  }
}

/// Stacks the VTCM buffers that are alive together, from `top` up.
void layOutArena(const Function& function, const Target& target, const Stmt& stmt, int64_t top,
                 Signature& signature) {
  const auto* allocate = stmt.as<Allocate>();
  for (const Buffer& buffer : allocate ? allocate->buffers : std::vector<Buffer>()) {
    if (buffer->scope != kVtcmScope) continue;
    const std::optional<int64_t> bytes = constantBytes(buffer);
    const int64_t capacity = target.machine.vtcmBytes;
    if (!bytes || *bytes > capacity - top) {
      throw error("vtcm-capacity", "`{}` may not fit in the {} bytes of VTCM that {} has", buffer->name,
                  capacity, target.name)
          .at(function.locate(buffer->span),
              bytes ? fmt::format("takes {} bytes, after {} for other buffers", *bytes, top)
                    : "has no constant size")
          .help("move its producer under a loop with `compute_at`, so that it holds one tile");
    }
    signature.arenaOffsets.emplace_back(buffer, top);
    top += llvm::alignTo(*bytes, target.machine.vectorBytes);
    signature.arenaBytes = std::max(signature.arenaBytes, top);
  }
  forEachChild(stmt, [&](const Stmt& child) { layOutArena(function, target, child, top, signature); });
}

}  // namespace

std::optional<int64_t> constantBytes(const Buffer& buffer) {
  int64_t bytes = buffer->type.bytes();
  for (const Expr& extent : buffer->shape) {
    if (!extent.constant() || llvm::MulOverflow(bytes, std::max<int64_t>(*extent.constant(), 0), bytes)) {
      return std::nullopt;
    }
  }
  return bytes;
}

Signature signatureOf(const Function& lowered, const Target& target) {
  using Role = Argument::Role;
  Signature signature;
  const std::unordered_set<NodeId> written = writtenBuffers(lowered);
  for (const Param& param : lowered.params) {
    Argument argument{param.buffer ? Role::Buffer : Role::Scalar, param.name(), param.var, param.buffer};
    if (param.buffer) {
      argument.isWritten = written.contains(param.buffer->id);
      argument.alignment = target.backend->requiredAlignment(lowered, param.buffer);
      if (target.machine.hasChunkTables && liesInChunks(param.buffer)) describeChunks(argument);
    }
    signature.arguments.push_back(std::move(argument));
  }
  for (const Var& size : symbolicSizes(lowered))
    signature.arguments.push_back({Role::Size, size.name(), size});
  if (target.machine.vtcmBytes > 0) layOutArena(lowered, target, lowered.body, 0, signature);
  if (!signature.arenaOffsets.empty()) {
    signature.arguments.push_back(
        {.role = Role::Arena, .name = "vtcm", .alignment = target.machine.vectorBytes});
  }
  return signature;
}

}  // namespace tirc

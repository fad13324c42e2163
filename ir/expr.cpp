#include "tirc/ir/expr.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "tirc/ir/hash.h"

namespace tirc {
namespace {

template <class Node>
std::shared_ptr<Node> makeNode(DType type, uint64_t payload, std::vector<Expr> operands = {}) {
  auto node = std::make_shared<Node>();
  node->kind = Node::kKind;
  node->type = type;
  size_t hash = mixHash(static_cast<size_t>(Node::kKind) << 40 | type.lanes << 8 | type.bits, payload);
  for (const Expr& operand : operands) {
    TIRC_CHECK(operand);
    hash = mixHash(hash + 1, operand.hash());
    node->height = std::clamp<int>(operand.get()->height + 1, node->height, UINT16_MAX);
    node->size = std::min<uint64_t>(uint64_t{node->size} + operand.get()->size, UINT32_MAX);
    node->variables.add(operand.get()->variables);
    node->buffers.add(operand.get()->buffers);
    node->readsMemory |= operand.get()->readsMemory;
  }
  node->hash = hash;
  node->operands = std::move(operands);
  return node;
}

std::shared_ptr<Call> makeCall(Op op, DType type, std::vector<Expr> operands) {
  auto node = makeNode<Call>(type, static_cast<uint64_t>(op), std::move(operands));
  node->op = op;
  node->readsMemory |= hasEffects(op);
  return node;
}

template <class Node>
std::shared_ptr<Node> makeAccess(DType type, Buffer buffer, std::vector<Expr> operands = {}) {
  auto node = makeNode<Node>(type, buffer->id, std::move(operands));
  node->buffers.add(Filter(buffer->id));
  node->readsMemory = true;
  node->buffer = std::move(buffer);
  return node;
}

std::shared_ptr<IntImm> makeInteger(int64_t value, DType type) {
  auto node = makeNode<IntImm>(type, value);
  node->value = value;
  return node;
}

/// Most constants are small indices. These are made once and never freed, so their copies count no
/// references.
const IntImm* commonInteger(int64_t value, DType type) {
  static constexpr std::array kTypes{kInt32, kInt64, kBool};
  static constexpr int64_t kCount = 65;
  static const auto* const kTable = [] {
    auto* table = new std::array<IntImm, kTypes.size() * kCount>;
    for (size_t index = 0; index < table->size(); ++index) {
      (*table)[index] = *makeInteger(static_cast<int64_t>(index % kCount), kTypes[index / kCount]);
    }
    return table;
  }();
  const auto* row = std::ranges::find(kTypes, type);
  if (row == kTypes.end() || value < 0 || value >= kCount) return nullptr;
  return &(*kTable)[(row - kTypes.begin()) * kCount + value];
}

Expr makeVar(std::string name, DType type) {
  NodeId id = freshId();
  auto node = makeNode<VarNode>(type, id);
  node->name = std::move(name);
  node->id = id;
  node->variables = Filter(id);
  return Expr(std::move(node));
}

bool equalPayloads(const Expr& a, const Expr& b) {
  switch (a.kind()) {
    case ExprKind::IntImm: return a.constant() == b.constant();
    case ExprKind::FloatImm:
      return std::bit_cast<uint64_t>(a.as<FloatImm>()->value) ==
             std::bit_cast<uint64_t>(b.as<FloatImm>()->value);
    case ExprKind::StringImm: return a.as<StringImm>()->value == b.as<StringImm>()->value;
    case ExprKind::Var: return a.same(b);
    case ExprKind::Load: return a.as<Load>()->buffer == b.as<Load>()->buffer;
    case ExprKind::BufferData: return a.as<BufferData>()->buffer == b.as<BufferData>()->buffer;
    case ExprKind::Call:
      return a.op() == b.op() && a.as<Call>()->name == b.as<Call>()->name &&
             a.as<Call>()->selection == b.as<Call>()->selection;
  }
  return false;
}

}  // namespace

NodeId freshId() {
  static std::atomic<NodeId> next = 1;
  return next.fetch_add(1, std::memory_order_relaxed);
}

Var::Var(std::string name, DType type) : Expr(makeVar(std::move(name), type)) {}

Var Var::from(const Expr& expr) {
  TIRC_CHECK(expr.as<VarNode>());
  Var var;
  static_cast<Expr&>(var) = expr;
  return var;
}

Buffer::Buffer(BufferNode fields) {
  fields.id = freshId();
  node_ = std::make_shared<const BufferNode>(std::move(fields));
}

std::vector<Expr> Load::indices() const {
  return {operands.begin(), operands.begin() + std::min(buffer.rank(), operands.size())};
}

Expr Load::mask() const { return operands.size() > buffer.rank() ? operands.back() : Expr(); }

Expr intImm(int64_t value, DType type) {
  value = wrapToType(value, type);
  if (const IntImm* common = commonInteger(value, type)) return Expr({std::shared_ptr<void>(), common});
  return Expr(makeInteger(value, type));
}

Expr boolImm(bool value) { return intImm(value, kBool); }

Expr floatImm(double value, DType type) {
  value = roundToType(value, type);
  auto node = makeNode<FloatImm>(type, std::bit_cast<uint64_t>(value));
  node->value = value;
  return Expr(std::move(node));
}

Expr stringImm(std::string value) {
  auto node = makeNode<StringImm>(kHandle, std::hash<std::string>()(value));
  node->value = std::move(value);
  return Expr(std::move(node));
}

Expr load(Buffer buffer, std::vector<Expr> indices, Expr mask, Span span) {
  DType type =
      buffer->type.withLanes(buffer->type.lanes * (indices.empty() ? 1 : indices.back().type().lanes));
  if (mask) indices.push_back(std::move(mask));
  auto node = makeAccess<Load>(type, std::move(buffer), std::move(indices));
  node->span = span;
  return Expr(std::move(node));
}

Expr bufferData(Buffer buffer) { return Expr(makeAccess<BufferData>(kHandle, std::move(buffer))); }

Expr call(Op op, DType type, std::vector<Expr> operands) {
  return Expr(makeCall(op, type, std::move(operands)));
}

Expr unknownCall(std::string name, DType type, std::vector<Expr> operands) {
  auto node = makeCall(Op::Unknown, type, std::move(operands));
  node->name = std::move(name);
  return Expr(std::move(node));
}

Expr shuffle(std::vector<Expr> vectors, std::vector<int> selection) {
  TIRC_CHECK(!vectors.empty() && !selection.empty());
  DType type = vectors.front().type().withLanes(static_cast<int>(selection.size()));
  auto node = makeCall(Op::Shuffle, type, std::move(vectors));
  for (int lane : selection) node->hash = mixHash(node->hash, lane);
  node->selection = std::move(selection);
  return Expr(std::move(node));
}

Expr withOperands(const Expr& expr, std::vector<Expr> operands) {
  if (const auto* old = expr.as<Load>()) {
    Expr mask;
    if (old->mask()) {
      mask = operands.back();
      operands.pop_back();
    }
    return load(old->buffer, std::move(operands), mask, old->span);
  }
  const auto* old = expr.as<Call>();
  if (!old) return expr;
  if (old->op == Op::Shuffle) return shuffle(std::move(operands), old->selection);
  if (old->op == Op::Unknown) return unknownCall(old->name, old->type, std::move(operands));
  return call(old->op, old->type, std::move(operands));
}

bool equal(const Expr& a, const Expr& b) {
  if (a.same(b)) return true;
  return a && b && a.hash() == b.hash() && a.kind() == b.kind() && a.type() == b.type() &&
         equalPayloads(a, b) && equal(a.operands(), b.operands());
}

bool equal(const std::vector<Expr>& a, const std::vector<Expr>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), ExprEqual());
}

}  // namespace tirc

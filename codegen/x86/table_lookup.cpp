// A float that depends on nothing but four bits of each lane has 16 possible values, and one AVX-512 permute
// picks among them. This is how sub-byte weights are decoded: the table is computed by the very operations
// that it replaces, so the values are the same.

#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/x86/backend.h"
#include "tirc/ir/build.h"

namespace tirc::x86 {
namespace {

constexpr int kKeyBits = 4;
constexpr int kEntries = 1 << kKeyBits;

/// Whether the low four bits of an integer decide all of it.
bool isKey(const Expr& expr) {
  if (!expr.type().isInteger() || (expr.op() != Op::BitAnd && expr.op() != Op::ShiftRight)) return false;
  const std::optional<int64_t> constant = uniformConstant(expr[1]);
  if (!constant || *constant < 0) return false;
  return expr.op() == Op::BitAnd ? *constant < kEntries : *constant == expr.type().bits - kKeyBits;
}

/// Whether `expr` is computed lane by lane from scalars and at most one key, which it leaves in `key`.
bool findKey(const Expr& expr, Expr& key) {
  const Op op = expr.op();
  if (op == Op::Broadcast) return !expr[0].type().isVector();
  if (isKey(expr)) {
    if (!key) key = expr;
    return equal(key, expr);
  }
  if (op == Op::None || (op > Op::Select && !isMaths(op) && op != Op::MulAdd)) return false;
  for (const Expr& operand : expr.operands()) {
    if (operand.type().lanes != expr.type().lanes || !findKey(operand, key)) return false;
  }
  return true;
}

/// `expr` for each value of the key's low bits.
Expr tableOf(const Expr& expr) {
  const DType type = expr.type().withLanes(kEntries);
  if (expr.op() == Op::Broadcast) return broadcast(expr[0], kEntries);
  if (isKey(expr)) {
    const Expr bits = cast(type, ramp(intImm(0), intImm(1), kEntries));
    const Expr constant = tableOf(expr[1]);
    if (expr.op() == Op::BitAnd) return call(Op::BitAnd, type, {bits, constant});
    return call(Op::ShiftRight, type, {call(Op::ShiftLeft, type, {bits, constant}), constant});
  }
  std::vector<Expr> operands;
  for (const Expr& operand : expr.operands()) operands.push_back(tableOf(operand));
  return call(expr.op(), type, std::move(operands));
}

Expr withoutIntegerCasts(Expr expr) {
  while (expr.op() == Op::Cast && expr[0].type().isInteger() && expr[0].type().bits >= 8)
    expr = Expr(expr[0]);
  return expr;
}

/// How many low bits of an integer survive the casts around it.
int bitsKept(const Expr& expr) {
  const int bits = expr.type().bits;
  return expr.op() == Op::Cast ? std::min(bits, bitsKept(expr[0])) : bits;
}

/// Where lanes take fields of a few words, `words[selection] >> constants`, one instruction extracts them all
/// from a broadcast of 64 bits. Only the low bits of each lane of the result count.
Value extractFields(const Expr& fields, Callback<Value(const Expr&)> emit) {
  const Expr words = fields.op() == Op::ShiftRight ? withoutIntegerCasts(fields[0]) : Expr();
  if (!words || words.op() != Op::Shuffle || words.operands().size() != 1 || words[0].type().bytes() % 8 != 0)
    return {};
  const Value source = emit(words[0]);
  const std::optional<std::vector<int64_t>> shifts = constantLanes(emit(fields[1]));
  Builder& builder = *source.builder;
  if (!shifts || !builder.target().has("avx512vbmi")) return {};
  const int wordBits = words.type().bits;
  const std::vector<int>& selection = words.as<Call>()->selection;
  std::vector<Value> pieces;
  for (size_t first = 0; first < selection.size(); first += kEntries) {
    const int quadword = selection[first] * wordBits / 64;
    std::vector<int64_t> positions;
    for (size_t lane = first; lane < first + kEntries; ++lane) {
      const int64_t shift = (*shifts)[lane];
      if (shift < 0 || shift > bitsKept(fields[0]) - kKeyBits || selection[lane] * wordBits / 64 != quadword)
        return {};
      positions.push_back(selection[lane] * wordBits % 64 + shift);
    }
    const Value everywhere = repeat(slice(reinterpret(kUInt64, source), quadword, 1), 8);
    pieces.push_back(builder.intrinsic("llvm.x86.avx512.pmultishift.qb.512", kInt32.withLanes(kEntries),
                                       {builder.constants(kInt32, positions), everywhere}));
  }
  return concat(pieces);
}

}  // namespace

Value lookUpInTable(const Expr& expr, Callback<Value(const Expr&)> emit) {
  Expr key;
  if (expr.type().element() != kFloat32 || expr.type().lanes % kEntries != 0 || !findKey(expr, key) || !key ||
      !readsMemory(key))
    return {};
  const Expr fields = withoutIntegerCasts(key.op() == Op::BitAnd ? key[0] : key);
  Value indices = extractFields(fields, emit);
  if (!indices) indices = convert(kInt32, emit(fields));
  const Value table = emit(tableOf(expr));
  return inPieces({indices}, kEntries, [&](const std::vector<Value>& piece) {
    return table.builder->intrinsic("llvm.x86.avx512.permvar.sf.512", table.type, {table, piece[0]});
  });
}

}  // namespace tirc::x86

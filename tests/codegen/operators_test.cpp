// Operators, casts and vector accesses, against the interpreter.

#include <cmath>
#include <cstring>
#include <random>

#include "lanewise.h"
#include "support/catch.h"
#include "tirc/ir/interpreter/interpreter.h"

namespace tirc {
namespace {

using Exprs = std::vector<Expr>;

const DType kTypes[] = {kBool,  kInt8,   kUInt8,   kInt16,    kUInt16,  kInt32,  kUInt32,
                        kInt64, kUInt64, kFloat16, kBFloat16, kFloat32, kFloat64};

/// Random bits, mixed with the numbers at which results wrap, saturate or tie.
void fill(const Array& array, std::mt19937_64& random) {
  const DType type = array.type;
  for (int64_t i = 0; i < array.positions(); ++i) {
    const uint64_t bits = random();
    const uint64_t power = uint64_t{1} << random() % 64;
    const uint64_t nearTie = power + (power >> (random() % 2 ? 8 : 11)) * (random() % 4) + random() % 3 - 1;
    const uint64_t choices[] = {random() % 70, random() % 3, nearTie, uint64_t{1} << (type.bits - 1), bits};
    const auto whole = static_cast<int64_t>(choices[random() % 5] * (random() % 3 ? 1 : -1));
    if (!type.isFloat()) {
      array.set(i, {wrapToType(whole, type)});
    } else if (random() % 4 == 0) {
      std::memcpy(array.address(i), &bits, type.bytes());
    } else {
      const double odd[] = {NAN, INFINITY, -INFINITY, std::ldexp(whole, -static_cast<int>(random() % 80))};
      array.set(i, {.real = roundToType(random() % 2 ? whole : odd[random() % 4], type)});
    }
  }
}

void checkAgainstInterpreter(const Function& function, const Target& target) {
  std::mt19937_64 random(1);
  const Arguments got = zeroArguments(function);
  Arguments wanted;
  for (const Array& array : got.values) {
    fill(array, random);
    wanted.values.push_back(array.clone());
  }
  interpret(function, wanted);
  Kernel::compile(function, target)->run(got);
  for (size_t param = 0; param < got.values.size(); ++param) {
    const DType type = got.values[param].type;
    for (int64_t i = 0; i < got.values[param].positions(); ++i) {
      const Number a = got.values[param].get(i);
      const Number b = wanted.values[param].get(i);
      if (type.isFloat() ? a.real == b.real || (std::isnan(a.real) && std::isnan(b.real))
                         : a.integer == b.integer) {
        continue;
      }
      FAIL_CHECK(fmt::format("on {}, parameter {} has {} at {} instead of {}", target.name, param,
                             toText(type, a), i, toText(type, b)));
      break;
    }
  }
  SUCCEED();
}

Exprs everyOperator(const Exprs& x) {
  const DType type = x[0].type();
  Exprs results;
  for (const DType to : kTypes) results.push_back(call(Op::Cast, to.withLanes(type.lanes), {x[0]}));
  for (const Op op : {Op::Eq, Op::Ne, Op::Lt, Op::Le, Op::Gt, Op::Ge}) {
    results.push_back(call(op, kBool.withLanes(type.lanes), x));
  }
  std::vector binary{Op::Add,      Op::Sub,      Op::Mul, Op::Div, Op::Mod,
                     Op::FloorDiv, Op::FloorMod, Op::Min, Op::Max};
  std::vector unary{Op::Abs, Op::Floor, Op::Round};
  if (!type.isFloat()) {
    binary.insert(binary.end(), {Op::BitAnd, Op::BitOr, Op::BitXor, Op::ShiftLeft, Op::ShiftRight});
    unary.insert(unary.end(), {Op::BitNot, Op::Popcount, Op::CountLeadingZeros});
  }
  for (const Op op : unary) results.push_back(call(op, type, {x[0]}));
  for (const Op op : binary) results.push_back(call(op, type, x));
  for (const Op op : {Op::FloorDiv, Op::FloorMod, Op::Max}) {
    for (const int constant : {-1, 0, 7, 8})
      results.push_back(call(op, type, {x[0], constantOf(constant, type)}));
  }
  return results;
}

TEST_CASE("operators and casts give the interpreter's values") {
  std::vector<Configuration> where = configurations(64);
  where.push_back({Target::parse("hexagon-v66"), 8});
  for (const auto& [target, lanes] : where) {
    for (const DType type : kTypes) {
      INFO(type.withLanes(lanes).name());
      checkAgainstInterpreter(lanewise({type, type}, 1024, lanes, &everyOperator), target);
    }
  }
}

/// A random tree of what quantized kernels do, in `wide` lanes.
Expr randomArithmetic(const Exprs& inputs, DType wide, int depth, std::mt19937& random) {
  const auto operand = [&] { return randomArithmetic(inputs, wide, depth - 1, random); };
  const auto constant = [&](int value) { return constantOf(wrapToType(value, wide.element()), wide); };
  if (depth == 0) return cast(wide, inputs[random() % inputs.size()]);
  const Expr a = operand();
  const int shift = 1 + random() % 9;
  switch (random() % 8) {
    case 0: return a * constant(static_cast<int>(random() % 400) - 140);
    case 1: return a * operand();
    case 2: return a - operand();
    case 3: return binary(Op::ShiftRight, a + constant(1 << (shift - 1)), constant(shift));
    case 4: return binary(Op::ShiftRight, a + operand() + constant(1), constant(1));
    case 5: return binary(Op::ShiftLeft, a, constant(shift));
    default: return a + operand();
  }
}

TEST_CASE("HVX's widening and narrowing instructions give the interpreter's values") {
  std::mt19937 random(GENERATE(1, 2, 3));
  const std::vector types{kUInt8, kUInt8, kInt8, kInt16, kUInt16, kInt32};
  const Function function = lanewise(types, 512, 128, [&](const Exprs& x) {
    Exprs results;
    for (int i = 0; i < 40; ++i) {
      const DType wide = (i % 4 != 0 ? kInt32 : i % 8 != 0 ? kInt16 : kUInt16).withLanes(128);
      const DType narrow = types[random() % types.size()];
      Expr value = randomArithmetic({x[random() % 6], x[random() % 3]}, wide, 1 + random() % 3, random);
      if (narrow.bits < wide.bits && random() % 4 != 0)
        value = minOf(value, cast(wide, highestValue(narrow)));
      if (narrow.bits < wide.bits && random() % 4 != 0) value = maxOf(value, cast(wide, lowestValue(narrow)));
      results.push_back(cast(narrow.withLanes(128), value));
    }
    const auto constant = [&](int value) { return constantOf(value, x[5].type()); };
    for (const int shift : {0, -1, -7, 2}) {
      results.push_back(
          call(Op::QMultiplyShift, x[5].type(), {x[5], constant(1518500251), constant(31), constant(shift)}));
    }
    return results;
  });
  checkAgainstInterpreter(function, Target::parse("hexagon-v66"));
}

TEST_CASE("widening dot products never saturate") {
  const std::pair<DType, DType> pairs[] = {{kUInt8, kInt8},  {kInt8, kUInt8},  {kInt8, kInt8},
                                           {kUInt8, kUInt8}, {kInt16, kInt16}, {kInt16, kUInt8},
                                           {kUInt16, kInt16}};
  for (const auto& [target, vectorLanes] : configurations(32)) {
    for (const auto& [left, right] : pairs) {
      const int lanes = vectorLanes == 4 ? 5 : vectorLanes;
      const std::vector buffers{flatBuffer("A", left, intImm(512)), flatBuffer("B", right, intImm(512)),
                                flatBuffer("C", kInt32, intImm(512))};
      std::vector<Stmt> stores;
      for (const int terms : {2, 3, 4, 8}) {
        const Expr from = ramp(intImm(terms), intImm(1), lanes * terms);
        const Expr to = ramp(intImm(terms * 32), intImm(1), lanes);
        const Exprs operands{load(buffers[2], {to}), load(buffers[0], {from}), load(buffers[1], {from})};
        stores.emplace_back(
            Store{buffers[2], {to}, call(Op::WideningDot, kInt32.withLanes(lanes), operands)});
      }
      INFO(left.name() << " by " << right.name() << " into " << lanes);
      checkAgainstInterpreter(functionOf(buffers, sequence(stores)), target);
    }
  }
}

TEST_CASE("strided, masked and indexed accesses touch only their lanes") {
  const Target target = Target::parse(GENERATE("host", "x86-64", "hexagon-v66"));
  const auto [type, lanes] = GENERATE(std::pair(kUInt8, 16), std::pair(kInt32, 8), std::pair(kInt16, 5),
                                      std::pair(kInt16, 64), std::pair(kInt8, 48));
  const Buffer source = flatBuffer("source", type, intImm(1024));
  const Buffer flags = flatBuffer("flags", kBool, intImm(lanes));
  std::vector buffers{source, flags};
  const Expr lane = ramp(intImm(0), intImm(1), lanes);
  Exprs indices{floorMod(lane * 7, 17)};
  for (const int stride : {1, 2, 3, 9, -1, -2}) indices.push_back(ramp(intImm(200), intImm(stride), lanes));
  std::vector<Stmt> stores;
  for (const Expr& index : indices) {
    for (const Expr& mask : {Expr(), load(flags, {lane}), both(gt(lane, 0), lt(lane, 4))}) {
      buffers.push_back(flatBuffer("copy", type, intImm(1024)));
      stores.emplace_back(Store{buffers.back(), {lane}, load(source, {index}, mask)});
      stores.emplace_back(Store{buffers.back(), {index}, load(source, {lane}), mask});
    }
  }
  INFO(type.withLanes(lanes).name());
  checkAgainstInterpreter(functionOf(buffers, sequence(stores)), target);
}

}  // namespace
}  // namespace tirc

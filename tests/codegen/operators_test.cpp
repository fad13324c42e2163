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
  for (const auto& [target, lanes] : configurations()) {
    for (const DType type : kTypes) {
      INFO(type.withLanes(lanes).name());
      checkAgainstInterpreter(lanewise({type, type}, 1024, std::min(lanes, 8), &everyOperator), target);
    }
  }
}

TEST_CASE("widening dot products never saturate") {
  const std::pair<DType, DType> pairs[] = {{kUInt8, kInt8},  {kInt8, kUInt8},  {kInt8, kInt8},
                                           {kUInt8, kUInt8}, {kInt16, kInt16}, {kInt16, kUInt8},
                                           {kUInt16, kInt16}};
  for (const auto& [target, vectorLanes] : configurations()) {
    for (const auto& [left, right] : pairs) {
      const int lanes = vectorLanes == 4 ? 5 : vectorLanes;
      const std::vector buffers{flatBuffer("A", left, intImm(256)), flatBuffer("B", right, intImm(256)),
                                flatBuffer("C", kInt32, intImm(256))};
      std::vector<Stmt> stores;
      for (const int terms : {2, 3, 4, 8}) {
        const Expr from = ramp(intImm(terms), intImm(1), lanes * terms);
        const Expr to = ramp(intImm(terms * 16), intImm(1), lanes);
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
  const Target target = Target::parse(GENERATE("host", "x86-64"));
  const auto [type, lanes] = GENERATE(std::pair(kUInt8, 16), std::pair(kInt32, 8), std::pair(kInt16, 5));
  const Buffer source = flatBuffer("source", type, intImm(512));
  const Buffer flags = flatBuffer("flags", kBool, intImm(lanes));
  std::vector buffers{source, flags};
  const Expr lane = ramp(intImm(0), intImm(1), lanes);
  Exprs indices{floorMod(lane * 7, 17)};
  for (const int stride : {1, 2, 3, 9, -1, -2}) indices.push_back(ramp(intImm(200), intImm(stride), lanes));
  std::vector<Stmt> stores;
  for (const Expr& index : indices) {
    for (const Expr& mask : {Expr(), load(flags, {lane}), both(gt(lane, 0), lt(lane, 4))}) {
      buffers.push_back(flatBuffer("copy", type, intImm(512)));
      stores.emplace_back(Store{buffers.back(), {lane}, load(source, {index}, mask)});
      stores.emplace_back(Store{buffers.back(), {index}, load(source, {lane}), mask});
    }
  }
  INFO(type.withLanes(lanes).name());
  checkAgainstInterpreter(functionOf(buffers, sequence(stores)), target);
}

}  // namespace
}  // namespace tirc

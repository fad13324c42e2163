#include "tirc/codegen/builder/lanes.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "tirc/codegen/backend.h"

namespace tirc {
namespace {

std::vector<int> selectionOf(int lanes, Callback<int(int)> source) {
  std::vector<int> selection(lanes);
  for (int lane = 0; lane < lanes; ++lane) selection[lane] = source(lane);
  return selection;
}

Value join(Value a, Value b) {
  const int width = std::max(a.lanes(), b.lanes());
  const auto source = [&](int lane) { return lane < a.lanes() ? lane : lane - a.lanes() + width; };
  const Value first = slice(a, 0, width);
  return pickLanes(first, slice(b, 0, width), selectionOf(a.lanes() + b.lanes(), source));
}

}  // namespace

Value permute(Value x, int lanes, Callback<int(int)> source) {
  return pickLanes(x, {}, selectionOf(lanes, source));
}

Value slice(Value x, int first, int count, int step) {
  return permute(x, count, [&](int lane) {
    const int source = first + lane * step;
    return source < x.lanes() ? source : -1;
  });
}

Value concat(const std::vector<Value>& parts) {
  if (parts.size() == 1) return parts[0];
  const auto middle = parts.begin() + std::bit_floor(parts.size() - 1);
  const Value first = concat({parts.begin(), middle});
  return join(first, concat({middle, parts.end()}));
}

Value interleave(const std::vector<Value>& parts) {
  const int count = parts.size();
  const int each = parts[0].lanes();
  return permute(concat(parts), count * each, [&](int lane) { return lane % count * each + lane / count; });
}

Value repeat(Value x, int lanes) {
  const int64_t bytes = x.type.bytes();
  // A short vector is broadcast as one word, which LLVM does not always see for itself.
  if (x.type.isVector() && !x.type.isBool() && bytes <= 8 && std::has_single_bit<uint64_t>(bytes) &&
      lanes % x.lanes() == 0) {
    return reinterpret(x.type.element(),
                       repeat(reinterpret(kUInt8.withBits(bytes * 8), x), lanes / x.lanes()));
  }
  return permute(x, lanes, [&](int lane) { return lane % x.lanes(); });
}

Value stutter(Value x, int times) {
  return permute(x, x.lanes() * times, [&](int lane) { return lane / times; });
}

Value laneNumbers(Builder& builder, DType type) {
  std::vector<int64_t> numbers(type.lanes);
  std::iota(numbers.begin(), numbers.end(), 0);
  return builder.constants(type.element(), numbers);
}

Value inPieces(const std::vector<Value>& operands, int lanes,
               Callback<Value(const std::vector<Value>&)> piece) {
  const int total = operands[0].lanes();
  std::vector<Value> results;
  for (int first = 0; first < total; first += lanes) {
    std::vector<Value> runs;
    for (const Value& operand : operands) {
      const int ratio = operand.lanes() / total;
      const auto source = [&](int lane) { return std::min(first * ratio + lane, operand.lanes()); };
      runs.push_back(pickLanes(operand, operand.like(0), selectionOf(lanes * ratio, source)));
    }
    results.push_back(piece(runs));
  }
  return slice(concat(results), 0, int64_t{total} * results[0].lanes() / lanes);
}

Value reduceLanes(Value x, int lanes, Callback<Value(Value, Value)> combine) {
  const int run = x.lanes() / lanes;
  if (run == 1) return x;
  const auto partOfEachRun = [&](int first, int count, int step) {
    return permute(x, lanes * count,
                   [&](int lane) { return lane / count * run + first + lane % count * step; });
  };
  if (!std::has_single_bit<unsigned>(run)) {
    const int head = std::bit_floor<unsigned>(run);
    const Value first = reduceLanes(partOfEachRun(0, head, 1), lanes, combine);
    return combine(first, reduceLanes(partOfEachRun(head, run - head, 1), lanes, combine));
  }
  // Halves of one run are whole registers, while many short runs are best combined as even and odd lanes.
  const bool byHalves = lanes == 1 || x.type.bytes() / lanes >= x.builder->target().machine.vectorBytes * 2;
  const int half = run / 2;
  const Value first = partOfEachRun(0, half, byHalves ? 1 : 2);
  const Value second = byHalves ? partOfEachRun(half, half, 1) : partOfEachRun(1, half, 2);
  return reduceLanes(combine(first, second), lanes, combine);
}

Value anyLane(Value mask) {
  mask = frozen(mask);
  if (!mask.type.isVector()) return mask;
  if (const Value any = mask.builder->instructions().anyLane(mask)) return any;
  return ne(reduceLanes(convert(kUInt8, mask), 1, [](Value a, Value b) { return a | b; }), 0);
}

Value forEachLane(const std::vector<Value>& operands, DType result,
                  Callback<Value(const std::vector<Value>&)> body) {
  const int lanes = operands[0].lanes();
  if (lanes == 1) return body(operands);
  Builder& builder = *operands[0].builder;
  const int alignment = builder.target().machine.vectorBytes;
  const auto inMemory = [](DType type) { return type.isBool() ? kUInt8 : type.element(); };
  const auto toMemory = [](Value x) { return x.type.isBool() ? convert(kUInt8, x) : x; };
  std::vector<Value> slots;
  for (const Value& operand : operands)
    slots.push_back(builder.stackSlot(operand.type.withLanes(lanes).bytes(), alignment));
  if (!result.isVoid()) slots.push_back(builder.stackSlot(result.bytes() * lanes, alignment));

  Value joined;
  builder.whileAlive(slots, [&] {
    for (size_t i = 0; i < operands.size(); ++i)
      builder.store(toMemory(repeat(operands[i], lanes)), {slots[i], alignment});
    builder.forRange(builder.index(0), builder.index(lanes), [&](Value lane) {
      std::vector<Value> scalars;
      for (size_t i = 0; i < operands.size(); ++i) {
        const DType type = inMemory(operands[i].type);
        const Value scalar = builder.load(type, builder.advance(slots[i], lane, type));
        scalars.push_back(operands[i].type.isBool() ? ne(scalar, 0) : scalar);
      }
      const Value value = body(scalars);
      if (!result.isVoid()) builder.store(toMemory(value), builder.advance(slots.back(), lane, result));
    });
    if (!result.isVoid()) joined = builder.load(inMemory(result).withLanes(lanes), {slots.back(), alignment});
  });
  return result.isBool() ? ne(joined, 0) : joined;
}

}  // namespace tirc

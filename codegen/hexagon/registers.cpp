#include "tirc/codegen/hexagon/registers.h"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/Endian.h>

#include "tirc/codegen/builder/lanes.h"

namespace tirc::hexagon {
namespace {

using Values = Builder::Values;

Value rotated(Value reg, int bytes) { return onRegisters("vror", {reg, reg.builder->integer(bytes)}); }

Pair widenInOrder(Value reg, int bits, bool isSigned) {
  Builder& builder = *reg.builder;
  if (bits < 32) return intoPair("vunpack" + suffixOf((isSigned ? kInt8 : kUInt8).withBits(bits)), {reg});
  const Value upper = isSigned ? onRegisters("vasrw", {reg, builder.integer(31)}) : reg.like(0);
  return intoPair("vshuffvdd", {upper, reg, builder.integer(-4)});
}

Value narrowInOrder(Value low, Value high, int bits) {
  if (bits == 64) return intoPair("vdealvdd", {high, low, low.builder->integer(-4)})[0];
  return onRegisters(bits == 32 ? "vpackeh" : "vpackeb", {high, low});
}

}  // namespace

Pair halvesOf(Value pair) { return {onRegisters("lo", {pair}), onRegisters("hi", {pair})}; }

Value pairOf(Value low, Value high) {
  const Values first = argumentsOf("lo", low);
  const Values second = argumentsOf("hi", high);
  if (!first.empty() && !second.empty() && first[0].raw == second[0].raw) return first[0];
  return concat({low, high});
}

Values argumentsOf(std::string_view name, Value value) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(value.raw);
  if (!call || call->getCalledFunction()->getName() != intrinsicName(name)) return {};
  Values arguments;
  for (llvm::Value* argument : call->args()) {
    arguments.push_back(laneBits(argument) == 1 ? Value{value.builder, argument, kPredicate}
                                                : wrap(*value.builder, argument));
  }
  return arguments;
}

Value constantRegister(Builder& builder, const Bytes& bytes) {
  std::array<uint32_t, kWordLanes> words{};
  for (size_t word = 0; word < words.size(); ++word)
    words[word] = llvm::support::endian::read32le(&bytes[word * 4]);
  return {&builder, llvm::ConstantDataVector::get(builder.state().context, words), kRegister};
}

std::optional<Bytes> bytesOfConstant(Value reg) {
  const auto words = constantLanes(reg);
  if (!words) return std::nullopt;
  Bytes bytes{};
  for (size_t word = 0; word < words->size(); ++word)
    llvm::support::endian::write32le(&bytes[word * 4], (*words)[word]);
  return bytes;
}

Value splatRegister(Value scalar) {
  const int bits = scalar.type.bits;
  const Value word = convert(kInt32, bitsOf(scalar));
  if (llvm::isa<llvm::Constant>(word.raw))
    return repeat(word * (bits == 8 ? 0x01010101 : bits == 16 ? 0x00010001 : 1), kWordLanes);
  return onRegisters("lvsplat" + suffixOf(kInt8.withBits(bits)), {word});
}

Value registerOfWords(const Values& words) {
  Value reg = splatRegister(words.back());
  for (size_t word = words.size() - 1; word-- > 0;) {
    if (word + 2 < words.size()) reg = rotated(reg, kVectorBytes - 4);
    reg = onRegisters("vinsertwr", {reg, words[word]});
  }
  return reg;
}

Value wordOfRegister(Value reg, Value offset) {
  return reg.builder->intrinsic(intrinsicName("extractw"), kInt32, {reg, offset});
}

Value maskOf(Value predicate) { return onRegisters("vandqrt", {predicate, predicate.builder->integer(-1)}); }

Value predicateOf(Value mask) {
  if (const Values from = argumentsOf("vandqrt", mask); !from.empty()) return from[0];
  return mask.builder->intrinsic(intrinsicName("vandvrt"), kPredicate, {mask, mask.builder->integer(-1)});
}

Value blend(Value mask, Value then, Value otherwise) {
  if (const auto bytes = bytesOfConstant(mask); bytes && llvm::all_equal(*bytes))
    return bytes->front() != 0 ? then : otherwise;
  const Value predicate = predicateOf(mask);
  const Values opposite = argumentsOf("pred.not", predicate);
  return onRegisters(
      "vmux", opposite.empty() ? Values{predicate, then, otherwise} : Values{opposite[0], otherwise, then});
}

Values resizeLanes(Values registers, int lanes, int fromBits, int toBits, bool isSigned) {
  while (fromBits != toBits) {
    Values resized;
    if (fromBits < toBits) {
      for (const Value& reg : registers) llvm::append_range(resized, widenInOrder(reg, fromBits, isSigned));
      fromBits *= 2;
    } else {
      for (size_t low = 0; low < registers.size(); low += 2) {
        const size_t high = std::min(low + 1, registers.size() - 1);
        resized.push_back(narrowInOrder(registers[low], registers[high], fromBits));
      }
      fromBits /= 2;
    }
    resized.resize(llvm::divideCeil(lanes * fromBits, kVectorBytes * 8));
    registers = std::move(resized);
  }
  return registers;
}

}  // namespace tirc::hexagon

// Any arrangement of the bytes of some registers, by the cheapest of HVX's permutations that gives it.

#include <map>
#include <set>

#include "tirc/codegen/hexagon/registers.h"

namespace tirc::hexagon {
namespace {

using Values = Builder::Values;

/// The two registers, low and high, of which each byte is the one at `position`, if there are such.
std::optional<std::array<int, 2>> matchPair(const Sources& sources, Callback<int(int)> position) {
  std::array pair{-1, -1};
  for (int byte = 0; byte < kVectorBytes; ++byte) {
    if (sources[byte].reg < 0) continue;
    const int at = position(byte);
    int& reg = pair[at / kVectorBytes];
    if (sources[byte].byte != at % kVectorBytes || (reg >= 0 && reg != sources[byte].reg))
      return std::nullopt;
    reg = sources[byte].reg;
  }
  const int any = std::max(pair[0], pair[1]);
  return std::array{pair[0] < 0 ? any : pair[0], pair[1] < 0 ? any : pair[1]};
}

/// One instruction that slides, interleaves or deals a pair of registers, or null.
Value shufflePair(const Sources& sources, const Values& registers) {
  Builder& builder = *registers[0].builder;
  const auto operands = [&](std::array<int, 2> pair, int scalar) {
    return Values{registers[pair[1]], registers[pair[0]], builder.integer(scalar)};
  };
  const auto* first = llvm::find_if(sources, [](const Source& source) { return source.reg >= 0; });
  const int shift = (first->byte - static_cast<int>(first - sources.begin())) & (kVectorBytes - 1);
  if (const auto pair = matchPair(sources, [&](int byte) { return byte + shift; }))
    return shift == 0 ? registers[(*pair)[0]] : onRegisters("valignb", operands(*pair, shift));
  for (int unit = 1; unit < kVectorBytes; unit *= 2) {
    for (const int half : {0, 1}) {
      const auto interleaved = [&](int byte) {
        return byte / unit % 2 * kVectorBytes + half * kVectorBytes / 2 + byte / (2 * unit) * unit +
               byte % unit;
      };
      const auto dealt = [&](int byte) { return (byte / unit * 2 + half) * unit + byte % unit; };
      const auto transposed = [&](int byte) {
        return byte / unit % 2 * kVectorBytes + (byte & ~unit) + half * unit;
      };
      if (const auto pair = matchPair(sources, interleaved))
        return intoPair("vshuffvdd", operands(*pair, -unit))[half];
      if (const auto pair = matchPair(sources, dealt))
        return intoPair("vdealvdd", operands(*pair, -unit))[half];
      if (const auto pair = matchPair(sources, transposed))
        return intoPair("vshuffvdd", operands(*pair, unit))[half];
    }
  }
  return {};
}

/// The controls of a butterfly network that brings the bytes of one register to their places. `vdelta` swaps
/// bytes 64 apart first and neighbours last, and `vrdelta` the other way round.
std::optional<Bytes> route(const Sources& sources, int reg, bool isReversed) {
  Bytes controls{};
  Bytes decided{};
  for (int byte = 0; byte < kVectorBytes; ++byte) {
    if (sources[byte].reg != reg) continue;
    int position = byte;
    for (int stage = 1; stage < kVectorBytes; stage *= 2) {
      const int distance = isReversed ? kVectorBytes / 2 / stage : stage;
      const int swap = (position ^ sources[byte].byte) & distance;
      if ((decided[position] & distance) != 0 && (controls[position] & distance) != swap) return std::nullopt;
      decided[position] |= distance;
      controls[position] |= swap;
      position ^= swap;
    }
  }
  return controls;
}

/// `vlut32` fetches any bytes from a quarter of a register: the even or odd bytes of one half.
Value lookUp(const Sources& sources, int reg, Value table) {
  Builder& builder = *table.builder;
  Bytes indices;
  indices.fill(0xff);
  std::set<int> quarters;
  for (int byte = 0; byte < kVectorBytes; ++byte) {
    if (sources[byte].reg != reg) continue;
    const int at = sources[byte].byte;
    const int quarter = at % 2 * 2 + at / 64;
    indices[byte] = quarter * 32 + at / 2 % 32;
    quarters.insert(quarter);
  }
  Value result;
  for (const int quarter : quarters) {
    Values operands{constantRegister(builder, indices), table, builder.integer(quarter)};
    if (result) operands.insert(operands.begin(), result);
    result = onRegisters(result ? "vlutvvb.oracc" : "vlutvvb", operands);
  }
  return result;
}

/// The bytes that come from one register in their places, and anything in the others.
Value shuffleOne(Sources sources, int reg, const Values& registers) {
  for (Source& source : sources) {
    if (source.reg != reg) source = {};
  }
  if (const Value simple = shufflePair(sources, registers)) return simple;
  for (const bool isReversed : {false, true}) {
    if (const auto controls = route(sources, reg, isReversed)) {
      return onRegisters(isReversed ? "vrdelta" : "vdelta",
                         {registers[reg], constantRegister(*registers[reg].builder, *controls)});
    }
  }
  return lookUp(sources, reg, registers[reg]);
}

}  // namespace

Value shuffleBytes(const Sources& sources, const Values& registers) {
  std::map<int, Bytes> taken;
  for (int byte = 0; byte < kVectorBytes; ++byte) {
    if (sources[byte].reg >= 0) taken[sources[byte].reg][byte] = 0xff;
  }
  if (const Value simple = shufflePair(sources, registers)) return simple;
  Value result;
  for (const auto& [reg, mask] : taken) {
    const Value part = shuffleOne(sources, reg, registers);
    result = result ? blend(constantRegister(*part.builder, mask), part, result) : part;
  }
  return result;
}

}  // namespace tirc::hexagon

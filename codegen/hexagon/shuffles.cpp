// Any arrangement of the bytes of some registers, by the cheapest of HVX's permutations that gives it.

#include <map>
#include <set>

#include "tirc/codegen/hexagon/registers.h"

namespace tirc::hexagon {
namespace {

using Values = Builder::Values;

/// An instruction that takes each byte of its result from a fixed place in a pair of registers.
struct PairShuffle {
  const char* name;
  int scalar;
  /// Which half of the instruction's result is meant.
  int half;
  std::array<uint8_t, kVectorBytes> places;
};

/// Those that interleave, deal or transpose runs of any length.
const std::vector<PairShuffle>& pairShuffles() {
  static const std::vector<PairShuffle> all = [] {
    std::vector<PairShuffle> shuffles;
    for (int unit = 1; unit < kVectorBytes; unit *= 2) {
      for (const int half : {0, 1}) {
        PairShuffle interleave{"vshuffvdd", -unit, half};
        PairShuffle deal{"vdealvdd", -unit, half};
        PairShuffle transpose{"vshuffvdd", unit, half};
        for (int byte = 0; byte < kVectorBytes; ++byte) {
          const int side = byte / unit % 2 * kVectorBytes;
          interleave.places[byte] = side + half * kVectorBytes / 2 + byte / (2 * unit) * unit + byte % unit;
          deal.places[byte] = (byte / unit * 2 + half) * unit + byte % unit;
          transpose.places[byte] = side + (byte & ~unit) + half * unit;
        }
        shuffles.insert(shuffles.end(), {interleave, deal, transpose});
      }
    }
    return shuffles;
  }();
  return all;
}

size_t registersIn(const Sources& sources) {
  llvm::SmallVector<int> seen;
  for (const Source& source : sources) {
    if (source.reg >= 0 && !llvm::is_contained(seen, source.reg)) seen.push_back(source.reg);
  }
  return seen.size();
}

/// What the low and the high register must hold for each byte of the result to come from its place.
std::array<Sources, 2> operandsFor(const Sources& sources, Callback<int(int)> place) {
  std::array<Sources, 2> pair;
  for (int byte = 0; byte < kVectorBytes; ++byte)
    pair[place(byte) / kVectorBytes][place(byte) % kVectorBytes] = sources[byte];
  return pair;
}

/// How far the first byte that is read has to move down.
int slideOf(const Sources& sources) {
  const auto* first = llvm::find_if(sources, [](const Source& source) { return source.reg >= 0; });
  return first == sources.end()
             ? 0
             : (first->byte - static_cast<int>(first - sources.begin())) & (kVectorBytes - 1);
}

/// The length of the aligned runs of bytes that stay together.
int runOf(const Sources& sources) {
  unsigned breaks = kVectorBytes / 2;
  for (int byte = 1; byte < kVectorBytes; ++byte) {
    const Source& before = sources[byte - 1];
    if (before.reg >= 0 && sources[byte].reg >= 0 &&
        (before.reg != sources[byte].reg || before.byte + 1 != sources[byte].byte))
      breaks |= byte;
  }
  return 1 << llvm::countr_zero(breaks);
}

/// Looks for a tree of pair shuffles, each of which joins two separate sets of registers.
class TreeSearch {
 public:
  TreeSearch(const Values& registers, bool rotatesLeaves)
      : builder_(*registers[0].builder), registers_(registers), rotatesLeaves_(rotatesLeaves) {}

  /// Null if there is none, or if finding it takes too long.
  Value find(const Sources& sources) {
    if (const Value same = rotation(sources)) return same;
    const int slide = slideOf(sources);
    if (const Values x = argumentsFor(sources, [&](int byte) { return byte + slide; }, slide); !x.empty())
      return onRegisters("valignb", x);
    const int run = runOf(sources);
    for (const PairShuffle& shuffle : pairShuffles()) {
      if (std::abs(shuffle.scalar) < run) continue;
      const Values x = argumentsFor(sources, [&](int byte) { return shuffle.places[byte]; }, shuffle.scalar);
      if (!x.empty()) return intoPair(shuffle.name, x)[shuffle.half];
    }
    return {};
  }

 private:
  /// One register, rotated or not, that has every byte in its place; or null.
  Value rotation(const Sources& sources) const {
    const int slide = slideOf(sources);
    int reg = -1;
    for (int byte = 0; byte < kVectorBytes; ++byte) {
      if (sources[byte].reg < 0) continue;
      if (sources[byte].byte != (byte + slide) % kVectorBytes || (reg >= 0 && reg != sources[byte].reg))
        return {};
      reg = sources[byte].reg;
    }
    if (reg < 0) return builder_.constant(kRegister, 0);
    return slide == 0 ? registers_[reg] : onRegisters("vror", {registers_[reg], builder_.integer(slide)});
  }

  Values argumentsFor(const Sources& sources, Callback<int(int)> place, int scalar) {
    if (--attemptsLeft_ < 0) return {};
    const auto [low, high] = operandsFor(sources, place);
    const size_t count = registersIn(sources);
    if (std::max(registersIn(low), registersIn(high)) > (count + 1) / 2) return {};
    if (count <= 2 && !rotatesLeaves_ && (slideOf(low) != 0 || slideOf(high) != 0)) return {};
    const auto operand = [&](const Sources& part) { return count <= 2 ? rotation(part) : find(part); };
    const Value lower = operand(low);
    const Value upper = lower ? operand(high) : Value();
    return upper ? Values{upper, lower, builder_.integer(scalar)} : Values();
  }

  Builder& builder_;
  const Values& registers_;
  bool rotatesLeaves_;
  int attemptsLeft_ = 2000;
};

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
  if (const Value simple = TreeSearch(registers, false).find(sources)) return simple;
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
  if (taken.size() == 1) return shuffleOne(sources, taken.begin()->first, registers);
  for (const bool rotatesLeaves : {false, true}) {
    if (const Value tree = TreeSearch(registers, rotatesLeaves).find(sources)) return tree;
  }
  Value result;
  for (const auto& [reg, mask] : taken) {
    const Value part = shuffleOne(sources, reg, registers);
    result = result ? blend(constantRegister(*part.builder, mask), part, result) : part;
  }
  return result;
}

}  // namespace tirc::hexagon

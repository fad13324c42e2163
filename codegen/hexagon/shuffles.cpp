// LLVM's selector crashes on some shuffles of HVX registers, so all but the trivial ones are selected here.

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InstIterator.h>

#include <array>
#include <map>
#include <set>

#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/hexagon/vectors.h"

namespace tirc::hexagon {
namespace {

/// A byte of one of the registers that a shuffle reads. Register -1 is a byte that nobody reads.
struct Source {
  int reg = -1;
  int byte = 0;
};
using Sources = std::array<Source, kVectorBytes>;

int lanesOf(const llvm::Value* vector) { return llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements(); }
int bytesOf(const llvm::Value* vector) { return lanesOf(vector) * laneBits(vector) / 8; }

llvm::ShuffleVectorInst* asPermutation(llvm::Value* value) {
  return llvm::getSplatValue(value) ? nullptr : llvm::dyn_cast<llvm::ShuffleVectorInst>(value);
}

/// The vector and lane that a lane comes from, through any number of shuffles. The lane is -1 if there is none.
std::pair<llvm::Value*, int> originOf(llvm::Value* vector, int lane) {
  while (const auto* shuffle = lane >= 0 ? asPermutation(vector) : nullptr) {
    const int width = lanesOf(shuffle->getOperand(0));
    const int picked = shuffle->getMaskValue(lane);
    vector = shuffle->getOperand(picked >= width ? 1 : 0);
    lane = picked < 0 || llvm::isa<llvm::UndefValue>(vector) ? -1 : picked % width;
  }
  return {vector, lane};
}

/// The two registers, low and high, of which each byte is the one at `position`, if there are such.
std::optional<std::array<int, 2>> matchPair(const Sources& sources, Callback<int(int)> position) {
  std::array pair{-1, -1};
  for (int byte = 0; byte < kVectorBytes; ++byte) {
    if (sources[byte].reg < 0) continue;
    int& reg = pair[position(byte) / kVectorBytes];
    if (sources[byte].byte != position(byte) % kVectorBytes || (reg >= 0 && reg != sources[byte].reg)) return std::nullopt;
    reg = sources[byte].reg;
  }
  const int any = std::max({pair[0], pair[1], 0});
  return std::array{pair[0] < 0 ? any : pair[0], pair[1] < 0 ? any : pair[1]};
}

/// `vlut32` fetches any bytes from a quarter of a register: the even or odd bytes of one half.
Value lookUp(const Sources& sources, const Builder::Values& registers) {
  Builder& builder = *registers[0].builder;
  std::map<int, std::vector<int64_t>> indices;
  std::set<std::pair<int, int>> quarters;
  for (int byte = 0; byte < kVectorBytes; ++byte) {
    const auto [reg, at] = sources[byte];
    if (reg < 0) continue;
    const int quarter = at % 2 * 2 + at / 64;
    indices.try_emplace(reg, kVectorBytes, -1).first->second[byte] = quarter * 32 + at / 2 % 32;
    quarters.emplace(reg, quarter);
  }
  Value result;
  for (const auto& [reg, quarter] : quarters) {
    Builder::Values operands{builder.constants(kInt8, indices[reg]), registers[reg], builder.integer(quarter)};
    if (result) operands.insert(operands.begin(), result);
    result = hvx(result ? "vlutvvb.oracc" : "vlutvvb", kInt8, 1, operands);
  }
  return result;
}

Value gather(const Sources& sources, const Builder::Values& registers) {
  Builder& builder = *registers[0].builder;
  const auto onPair = [&](const char* name, int count, std::array<int, 2> pair, int scalar) {
    return hvx(name, kInt8, count, {registers[pair[1]], registers[pair[0]], builder.integer(scalar)});
  };
  for (int shift = 0; shift < kVectorBytes; ++shift) {
    if (const auto pair = matchPair(sources, [&](int byte) { return byte + shift; })) {
      return shift == 0 ? registers[(*pair)[0]] : onPair("valignb", 1, *pair, shift);
    }
  }
  for (int unit = 1; unit < kVectorBytes; unit *= 2) {
    for (const int half : {0, 1}) {
      const auto interleaved = [&](int byte) {
        return byte / unit % 2 * kVectorBytes + half * kVectorBytes / 2 + byte / (2 * unit) * unit + byte % unit;
      };
      const auto dealt = [&](int byte) { return (byte / unit * 2 + half) * unit + byte % unit; };
      const auto shuffles = matchPair(sources, interleaved);
      if (const auto pair = shuffles ? shuffles : matchPair(sources, dealt)) {
        return slice(onPair(shuffles ? "vshuffvdd" : "vdealvdd", 2, *pair, -unit), half * kVectorBytes, kVectorBytes);
      }
    }
  }
  return lookUp(sources, registers);
}

/// Null for a shuffle of vectors so short that they live in scalar registers.
llvm::Value* select(Builder& builder, llvm::ShuffleVectorInst& shuffle) {
  llvm::IRBuilder<>& ir = builder.state().ir;
  const int size = laneBits(&shuffle) / 8;
  const int lanes = kVectorBytes / size;
  std::vector<Sources> wanted(llvm::divideCeil(lanesOf(&shuffle), lanes));
  std::vector<std::pair<llvm::Value*, int>> parts;
  for (int lane = 0; lane < lanesOf(&shuffle); ++lane) {
    const auto [vector, from] = originOf(&shuffle, lane);
    if (from < 0) continue;
    if (bytesOf(vector) < kShortestVector && !llvm::isa<llvm::Constant>(vector)) return nullptr;
    const std::pair part(vector, from / lanes);
    const int reg = llvm::find(parts, part) - parts.begin();
    if (reg == parts.size()) parts.push_back(part);
    for (int byte = 0; byte < size; ++byte) wanted[lane / lanes][lane % lanes * size + byte] = {reg, from % lanes * size + byte};
  }
  if (parts.empty()) return nullptr;
  Builder::Values registers;
  for (const auto& [vector, index] : parts) {
    llvm::Value* bits = ir.CreateBitCast(vector, vector->getType()->getWithNewType(ir.getIntNTy(size * 8)));
    registers.push_back(reinterpret(kInt8, slice(wrap(builder, bits), index * lanes, lanes)));
  }
  Builder::Values results;
  for (const Sources& sources : wanted) results.push_back(reinterpret(kInt8.withBits(size * 8), gather(sources, registers)));
  return ir.CreateBitCast(slice(concat(results), 0, lanesOf(&shuffle)).raw, shuffle.getType());
}

}  // namespace

void selectShuffles(Builder& builder, llvm::Function& function) {
  std::vector<llvm::ShuffleVectorInst*> shuffles;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* shuffle = asPermutation(&instruction);
    const bool isData = shuffle && laneBits(shuffle) >= 8 && laneBits(shuffle) <= 32;
    if (isData && std::max(bytesOf(shuffle), bytesOf(shuffle->getOperand(0))) >= kShortestVector) shuffles.push_back(shuffle);
  }
  // Each is selected from the shuffles as they were.
  std::vector<llvm::Value*> replacements;
  for (llvm::ShuffleVectorInst* shuffle : shuffles) {
    builder.state().ir.SetInsertPoint(shuffle);
    replacements.push_back(select(builder, *shuffle));
  }
  for (size_t i = 0; i < shuffles.size(); ++i) {
    if (replacements[i] && replacements[i] != shuffles[i]) shuffles[i]->replaceAllUsesWith(replacements[i]);
  }
}

}  // namespace tirc::hexagon

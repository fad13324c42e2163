// LLVM's Hexagon backend crashes on, or miscompiles, many vectors that are not exactly one register: odd
// widths, bools, shuffles and masked accesses. After this pass it sees whole registers and scalars only.

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IntrinsicInst.h>

#include "tirc/codegen/hexagon/vector_parts.h"

namespace tirc::hexagon {
namespace {

using llvm::Instruction;
using Values = Builder::Values;
using Scalars = VectorParts::Scalars;

bool isVector(const llvm::Value* value) { return value->getType()->isVectorTy(); }
bool isShort(const llvm::Value* vector) { return lanesOf(vector) <= kMostScalarLanes; }
bool isBools(const llvm::Value* value) { return laneBits(value) == 1; }

llvm::Intrinsic::ID intrinsicOf(const Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  return call ? call->getIntrinsicID() : llvm::Intrinsic::not_intrinsic;
}

bool isLanewise(const Instruction& instruction) {
  return llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CmpInst, llvm::SelectInst,
                   llvm::FreezeInst, llvm::CastInst, llvm::GetElementPtrInst>(instruction) ||
         llvm::isTriviallyVectorizable(intrinsicOf(instruction));
}

/// Without the callee.
std::vector<llvm::Value*> inputsOf(Instruction& instruction) {
  auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  return {instruction.op_begin(), call ? call->arg_end() : instruction.op_end()};
}

class Legalizer {
 public:
  explicit Legalizer(Builder& builder) : builder_(builder), ir_(builder.state().ir), parts_(builder) {}

  void run(llvm::Function& function) {
    std::vector<Instruction*> replaced;
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
      for (Instruction& instruction : *block) {
        if (auto* slot = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) pad(*slot);
        if (isVector(&instruction) || llvm::any_of(instruction.operands(), isVector))
          replaced.push_back(&instruction);
      }
    }
    ir_.SetInsertPoint(function.getEntryBlock().getFirstInsertionPt());
    for (llvm::Argument& argument : function.args()) {
      if (isVector(&argument)) takeFromLlvm(&argument, &argument);
    }
    for (Instruction* instruction : replaced) {
      ir_.SetInsertPoint(instruction);
      legalize(*instruction);
    }
    for (const auto& [phi, twins] : phis_) connect(*phi, twins);
    for (Instruction* instruction : replaced) instruction->dropAllReferences();
    for (Instruction* instruction : replaced) instruction->eraseFromParent();
  }

 private:
  /// LLVM takes an access that is larger than an object to miss that object.
  void pad(llvm::AllocaInst& slot) {
    const uint64_t bytes = slot.getAllocationSize(slot.getDataLayout()).value();
    slot.setAllocatedType(llvm::ArrayType::get(ir_.getInt8Ty(), llvm::alignTo(bytes, kVectorBytes)));
  }

  void legalize(Instruction& instruction) {
    const llvm::Intrinsic::ID id = intrinsicOf(instruction);
    if (llvm::isa<llvm::ShuffleVectorInst, llvm::InsertElementInst>(instruction)) return;
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(&instruction)) return splitPhi(*phi);
    if (llvm::isa<llvm::ExtractElementInst>(instruction)) {
      const int lane = splatConstant(instruction.getOperand(1)).value();
      return instruction.replaceAllUsesWith(parts_.laneOf(instruction.getOperand(0), lane));
    }
    if (llvm::isa<llvm::LoadInst>(instruction) || id == llvm::Intrinsic::masked_load)
      return load(instruction);
    if (llvm::isa<llvm::StoreInst>(instruction) || id == llvm::Intrinsic::masked_store)
      return store(instruction);
    if (llvm::isa<llvm::BitCastInst>(instruction)) return reinterpretBits(instruction);
    if (!isLanewise(instruction)) return leaveToLlvm(instruction);
    if (isShort(&instruction) ||
        !(instruction.isCast() ? convertRegisters(instruction) : onEachRegister(instruction)))
      onEachLane(instruction);
  }

  /// A vector as phis carry it.
  Scalars carried(llvm::Value* vector) {
    Scalars parts;
    if (isShort(vector)) {
      for (int lane = 0; lane < lanesOf(vector); ++lane) parts.push_back(parts_.laneOf(vector, lane));
    } else {
      for (const Value& reg : parts_.registersOf(vector, carriedBits(vector))) parts.push_back(reg.raw);
    }
    return parts;
  }
  int carriedBits(llvm::Value* vector) const { return isBools(vector) ? 8 : parts_.bitsOf(vector); }

  void splitPhi(llvm::PHINode& phi) {
    Scalars twins;
    if (isShort(&phi)) {
      for (int lane = 0; lane < lanesOf(&phi); ++lane)
        twins.push_back(ir_.CreatePHI(phi.getType()->getScalarType(), 2));
      parts_.define(&phi, twins);
    } else {
      Values registers;
      for (int bit = 0; bit < lanesOf(&phi) * carriedBits(&phi); bit += kVectorBytes * 8) {
        twins.push_back(ir_.CreatePHI(builder_.state().typeOf(kRegister), 2));
        registers.push_back(wrap(builder_, twins.back()));
      }
      parts_.define(&phi, registers, carriedBits(&phi));
    }
    phis_.emplace_back(&phi, twins);
  }

  void connect(llvm::PHINode& phi, const Scalars& twins) {
    // Two edges from one block must carry the same value.
    llvm::DenseMap<llvm::BasicBlock*, Scalars> incoming;
    for (llvm::BasicBlock* from : phi.blocks()) {
      ir_.SetInsertPoint(from->getTerminator());
      if (!incoming.contains(from)) incoming[from] = carried(phi.getIncomingValueForBlock(from));
      for (const auto& [twin, part] : llvm::zip(twins, incoming[from]))
        llvm::cast<llvm::PHINode>(twin)->addIncoming(part, from);
    }
  }

  /// Where one access's data lies. `mask` is null if it has none.
  struct Place {
    Instruction& access;
    llvm::Value* data;
    llvm::Value* pointer;
    llvm::Value* mask;

    llvm::Align alignmentAt(int offset) const {
      const auto* call = llvm::dyn_cast<llvm::CallInst>(&access);
      const llvm::Align start = call ? call->getParamAlign(data == &access ? 0 : 1).valueOrOne()
                                     : llvm::getLoadStoreAlignment(&access);
      return llvm::commonAlignment(start, offset);
    }
  };

  Value addressAt(const Place& place, int offset) {
    return builder_.advance({&builder_, place.pointer, kHandle}, builder_.index(offset));
  }

  std::vector<RegisterAccess> registerAccesses(const Place& place) {
    const int bits = parts_.bitsOf(place.data);
    const int bytes = lanesOf(place.data) * bits / 8;
    const Values masks = place.mask ? parts_.registersOf(place.mask, bits) : Values();
    std::vector<RegisterAccess> accesses;
    for (int offset = 0; offset < bytes; offset += kVectorBytes) {
      const Value given = place.mask ? masks[offset / kVectorBytes] : builder_.constant(kRegister, -1);
      const std::optional<Bytes> known = bytesOfConstant(given);
      Bytes present{};
      for (int byte = 0; byte < std::min(kVectorBytes, bytes - offset); ++byte)
        present[byte] = known ? (*known)[byte] : 0xff;
      Value mask = constantRegister(builder_, present);
      if (!known) mask = bytes - offset >= kVectorBytes ? given : onRegisters("vand", {given, mask});
      accesses.push_back({addressAt(place, offset),
                          std::min<int>(place.alignmentAt(offset).value(), kVectorBytes),
                          place.access.getMetadata(llvm::LLVMContext::MD_tbaa), mask});
    }
    return accesses;
  }

  /// The data of a load without a mask, read again as a scalar or as a few of them.
  Scalars loadScalars(const Place& place, llvm::Type* type) {
    llvm::Type* element = type->getScalarType();
    const int size = place.access.getDataLayout().getTypeStoreSize(element);
    Scalars lanes;
    for (int offset = 0; offset < place.access.getDataLayout().getTypeStoreSize(type); offset += size) {
      llvm::LoadInst* lane =
          ir_.CreateAlignedLoad(element, addressAt(place, offset).raw, place.alignmentAt(offset));
      lane->copyMetadata(place.access, llvm::LLVMContext::MD_tbaa);
      lanes.push_back(lane);
    }
    return lanes;
  }

  void load(Instruction& access) {
    const bool isMasked = !llvm::isa<llvm::LoadInst>(access);
    const Place place{access, &access, access.getOperand(0), isMasked ? access.getOperand(1) : nullptr};
    if (!isMasked && isShort(&access)) return parts_.define(&access, loadScalars(place, access.getType()));
    const int bits = parts_.bitsOf(&access);
    Values registers;
    for (const RegisterAccess& part : registerAccesses(place)) {
      const Value reg = loadRegister(part);
      registers.push_back(
          isMasked ? blend(part.mask, reg, parts_.registersOf(access.getOperand(2), bits)[registers.size()])
                   : reg);
    }
    parts_.define(&access, registers, bits);
  }

  void store(Instruction& access) {
    const bool isMasked = !llvm::isa<llvm::StoreInst>(access);
    const Place place{access, access.getOperand(0), access.getOperand(1),
                      isMasked ? access.getOperand(2) : nullptr};
    const int bits = parts_.bitsOf(place.data);
    if (isMasked || !isShort(place.data)) {
      const Values registers = parts_.registersOf(place.data, bits);
      for (const auto& [part, reg] : llvm::zip(registerAccesses(place), registers)) storeRegister(part, reg);
      return;
    }
    for (int lane = 0; lane < lanesOf(place.data); ++lane) {
      llvm::Value* scalar = parts_.laneOf(place.data, lane);
      ir_.CreateAlignedStore(scalar, addressAt(place, lane * bits / 8).raw,
                             place.alignmentAt(lane * bits / 8))
          ->copyMetadata(access, llvm::LLVMContext::MD_tbaa);
    }
  }

  void reinterpretBits(Instruction& cast) {
    llvm::Value* source = cast.getOperand(0);
    if (isBools(source) || isBools(&cast)) return leaveToLlvm(cast);
    const bool isLong = isVector(&cast) && !isShort(&cast);
    if (isLong && isVector(source))
      return parts_.define(&cast, parts_.registersOf(source, parts_.bitsOf(source)), laneBits(&cast));
    Scalars lanes;
    if (auto* read = llvm::dyn_cast<llvm::LoadInst>(source); read && isVector(read) && !isLong) {
      ir_.SetInsertPoint(read);
      lanes = loadScalars({*read, read, read->getPointerOperand(), nullptr}, cast.getType());
    } else {
      const Values words = parts_.wordsOf(source);
      if (isLong) {
        Values registers;
        for (auto word = words.begin(); word < words.end();
             word += std::min<int>(kWordLanes, words.end() - word))
          registers.push_back(registerOfWords({word, word + std::min<int>(kWordLanes, words.end() - word)}));
        return parts_.define(&cast, registers, laneBits(&cast));
      }
      for (int lane = 0; lane < (isVector(&cast) ? lanesOf(&cast) : 1); ++lane) {
        lanes.push_back(parts_.scalarIn([&](int word) { return words[word]; }, lane * laneBits(&cast),
                                        cast.getType()->getScalarType()));
      }
    }
    isVector(&cast) ? parts_.define(&cast, lanes) : cast.replaceAllUsesWith(lanes[0]);
  }

  /// Between float16 and float32, which LLVM does well for one register of the first.
  Values convertFloats(const Instruction& cast, const Values& sources) {
    const auto convertWhole = [&](Value whole, llvm::Type* result) {
      const auto typeLike = [](const llvm::Value* vector) {
        return llvm::FixedVectorType::get(vector->getType()->getScalarType(), kVectorBytes / 2);
      };
      llvm::Value* floats =
          ir_.CreateFPCast(ir_.CreateBitCast(whole.raw, typeLike(cast.getOperand(0))), typeLike(&cast));
      return wrap(builder_, ir_.CreateBitCast(floats, result));
    };
    const bool widens = cast.getOpcode() == Instruction::FPExt;
    llvm::Type* result = builder_.state().typeOf(kInt32.withLanes(widens ? 2 * kWordLanes : kWordLanes));
    Values registers;
    for (size_t i = 0; i < sources.size(); i += widens ? 1 : 2) {
      if (widens) {
        llvm::append_range(registers, halvesOf(convertWhole(sources[i], result)));
      } else {
        registers.push_back(
            convertWhole(pairOf(sources[i], sources[std::min(i + 1, sources.size() - 1)]), result));
      }
    }
    registers.resize(llvm::divideCeil(lanesOf(&cast) * laneBits(&cast), kVectorBytes * 8));
    return registers;
  }

  bool convertRegisters(Instruction& cast) {
    llvm::Value* source = cast.getOperand(0);
    if (isBools(&cast)) return false;
    const int from = parts_.bitsOf(source);
    const int to = parts_.bitsOf(&cast);
    Values registers;
    if (llvm::isa<llvm::FPExtInst, llvm::FPTruncInst>(cast) && from + to == 16 + 32) {
      registers = convertFloats(cast, parts_.registersOf(source, from));
    } else if (!llvm::isa<llvm::SExtInst, llvm::ZExtInst, llvm::TruncInst>(cast)) {
      return false;
    } else if (!isBools(source)) {
      registers = resizeLanes(parts_.registersOf(source, from), lanesOf(&cast), from, to,
                              llvm::isa<llvm::SExtInst>(cast));
    } else {
      registers = parts_.registersOf(source, to);
      const Values ones = parts_.registersOf(llvm::ConstantInt::get(cast.getType(), 1), to);
      for (size_t i = 0; llvm::isa<llvm::ZExtInst>(cast) && i < registers.size(); ++i)
        registers[i] = blend(registers[i], ones[i], ones[i].like(0));
    }
    parts_.define(&cast, registers, to);
    return true;
  }

  bool onEachRegister(Instruction& instruction) {
    const std::vector<llvm::Value*> inputs = inputsOf(instruction);
    const auto isData = [](const llvm::Value* input) { return isVector(input) && !isBools(input); };
    const auto data = llvm::find_if(inputs, isData);
    const int bits = parts_.bitsOf(data != inputs.end() ? *data : *llvm::find_if(inputs, isVector));
    if (llvm::any_of(inputs,
                     [&](llvm::Value* input) { return isData(input) && parts_.bitsOf(input) != bits; }) ||
        llvm::isa<llvm::GetElementPtrInst>(instruction)) {
      return false;
    }
    const size_t count = llvm::divideCeil(lanesOf(&instruction) * bits, kVectorBytes * 8);
    std::vector<Values> operands(count);
    for (llvm::Value* input : inputs) {
      const Values registers =
          isVector(input) ? parts_.registersOf(input, bits) : Values(count, {&builder_, input, kBool});
      for (size_t i = 0; i < count; ++i) operands[i].push_back(registers[i]);
    }
    Values results;
    for (const Values& each : operands) {
      results.push_back(applyLanewise(instruction, bits, each));
      if (!results.back()) return false;
    }
    parts_.define(&instruction, results, bits);
    return true;
  }

  void onEachLane(Instruction& instruction) {
    llvm::Type* type = instruction.getType()->getScalarType();
    Scalars results;
    for (int lane = 0; lane < lanesOf(&instruction); ++lane) {
      Scalars inputs = inputsOf(instruction);
      for (llvm::Value*& input : inputs) input = isVector(input) ? parts_.laneOf(input, lane) : input;
      if (llvm::isa<llvm::CallInst>(instruction)) {
        results.push_back(ir_.CreateIntrinsic(type, intrinsicOf(instruction), inputs));
        continue;
      }
      Instruction* scalar = instruction.clone();
      scalar->mutateType(type);
      for (size_t i = 0; i < inputs.size(); ++i) scalar->setOperand(i, inputs[i]);
      results.push_back(ir_.Insert(scalar));
    }
    parts_.define(&instruction, results);
  }

  /// How many registers a vector fills exactly, if it is one or a pair.
  static int wholeRegisters(const llvm::Value* vector) {
    const int bits = lanesOf(vector) * laneBits(vector);
    return bits == kVectorBytes * 8 ? 1 : bits == kVectorBytes * 16 ? 2 : 0;
  }
  bool isPredicate(const llvm::Value* vector) const {
    return vector->getType() == builder_.state().typeOf(kPredicate);
  }

  llvm::Value* giveToLlvm(llvm::Value* vector) {
    if (isPredicate(vector)) return predicateOf(parts_.registersOf(vector, 8)[0]).raw;
    if (wholeRegisters(vector) > 0 && !isBools(vector)) {
      const Values registers = parts_.registersOf(vector, laneBits(vector));
      return ir_.CreateBitCast(
          (registers.size() == 1 ? registers[0] : pairOf(registers[0], registers[1])).raw, vector->getType());
    }
    llvm::Value* whole = llvm::PoisonValue::get(vector->getType());
    for (int lane = 0; lane < lanesOf(vector); ++lane)
      whole = ir_.CreateInsertElement(whole, parts_.laneOf(vector, lane), lane);
    return whole;
  }

  void takeFromLlvm(llvm::Value* original, llvm::Value* vector) {
    if (isPredicate(vector)) return parts_.define(original, {maskOf({&builder_, vector, kPredicate})}, 8);
    if (const int count = isBools(vector) ? 0 : wholeRegisters(vector); count > 0) {
      llvm::Type* words = builder_.state().typeOf(kInt32.withLanes(count * kWordLanes));
      const Value whole = wrap(builder_, ir_.CreateBitCast(vector, words));
      return parts_.define(original, count == 1 ? Values{whole} : halvesOf(whole), laneBits(vector));
    }
    Scalars lanes;
    for (int lane = 0; lane < lanesOf(vector); ++lane)
      lanes.push_back(ir_.CreateExtractElement(vector, lane));
    parts_.define(original, lanes);
  }

  /// Calls, HVX's own intrinsics among them, take and give vectors as they are.
  void leaveToLlvm(Instruction& instruction) {
    Instruction* twin = instruction.clone();
    for (llvm::Use& operand : twin->operands()) {
      if (isVector(operand)) operand.set(giveToLlvm(operand));
    }
    ir_.Insert(twin);
    isVector(twin) ? takeFromLlvm(&instruction, twin) : instruction.replaceAllUsesWith(twin);
  }

  Builder& builder_;
  llvm::IRBuilder<>& ir_;
  VectorParts parts_;
  std::vector<std::pair<llvm::PHINode*, Scalars>> phis_;
};

}  // namespace

void legalizeVectors(Builder& builder, llvm::Function& function) { Legalizer(builder).run(function); }

}  // namespace tirc::hexagon

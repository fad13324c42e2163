// Constants, memory and calls.

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/MDBuilder.h>

#include "tirc/codegen/backend.h"
#include "tirc/codegen/builder/state.h"
#include "tirc/codegen/native/machine_code.h"

namespace tirc {
namespace {

constexpr int kCacheLineBytes = 64;

std::vector<llvm::Value*> rawValues(const Builder::Values& values) {
  std::vector<llvm::Value*> raw;
  for (const Value& value : values) raw.push_back(value.raw);
  return raw;
}

llvm::FunctionType* functionType(llvm::Type* result, const Builder::Values& arguments) {
  std::vector<llvm::Type*> types;
  for (const Value& argument : arguments) types.push_back(argument.raw->getType());
  return llvm::FunctionType::get(result, types, false);
}

/// Alias classes are sibling types to LLVM's type-based analysis, which costs the same for any number of them
/// and still holds in an outlined function.
void markAliasClass(Builder::State& state, llvm::Instruction* access, int aliasClass) {
  if (aliasClass == 0) return;
  llvm::MDBuilder metadata(state.context);
  while (state.aliasTags.size() < aliasClass) {
    llvm::MDNode* type = metadata.createTBAAScalarTypeNode(fmt::format("buffer{}", state.aliasTags.size()),
                                                           metadata.createTBAARoot("tirc"));
    state.aliasTags.push_back(metadata.createTBAAStructTagNode(type, type, 0));
  }
  access->setMetadata(llvm::LLVMContext::MD_tbaa, state.aliasTags[aliasClass - 1]);
}

int laneAlignment(DType type, DType indexType) {
  return (type.isHandle() ? indexType : type.element()).bytes();
}

/// Whether `from` can stand for `to`: the same type, or other lanes over the same bits.
bool fits(llvm::Type* from, llvm::Type* to) { return from == to || llvm::CastInst::isBitCastable(from, to); }

}  // namespace

llvm::Type* Builder::State::typeOf(DType type) {
  if (type.isVector()) return llvm::FixedVectorType::get(typeOf(type.element()), type.lanes);
  if (type.isVoid()) return ir.getVoidTy();
  if (type.isHandle()) return ir.getPtrTy();
  return type.isFloat() && type.bits > 16 && !holdsFloatsAsBits ? arithmeticTypeOf(type)
                                                                : ir.getIntNTy(type.bits);
}

llvm::Type* Builder::State::arithmeticTypeOf(DType type) {
  if (type.code != TypeCode::Float) return typeOf(type);
  if (type.isVector()) return llvm::FixedVectorType::get(arithmeticTypeOf(type.element()), type.lanes);
  return type.bits == 16 ? ir.getHalfTy() : type.bits == 32 ? ir.getFloatTy() : ir.getDoubleTy();
}

Builder::Builder(Target target) : target_(std::move(target)), state_(std::make_unique<State>()) {
  state_->holdsFloatsAsBits = !target_.machine.hasFloatVectors;
  prepareModule(state_->module, target_);
  indexType_ = kInt64.withBits(state_->module.getDataLayout().getPointerSizeInBits());
  instructions_ = target_.backend->makeInstructions(*this);
}

Builder::~Builder() = default;

llvm::Module& Builder::module() { return state_->module; }

Value Builder::constant(DType type, Literal number) {
  llvm::Type* held = state_->typeOf(type);
  if (type.isHandle()) return {this, llvm::Constant::getNullValue(held), type};
  if (!type.isFloat()) {
    const llvm::APInt bits = llvm::APInt(64, number.integer).sextOrTrunc(type.bits);
    return {this, llvm::ConstantInt::get(held, bits), type};
  }
  if (type.code == TypeCode::Float) {
    return {
        this,
        state_->ir.CreateBitCast(llvm::ConstantFP::get(state_->arithmeticTypeOf(type), number.real), held),
        type};
  }
  llvm::APFloat rounded(number.real);
  bool isInexact = false;
  rounded.convert(llvm::APFloat::BFloat(), llvm::APFloat::rmNearestTiesToEven, &isInexact);
  return {this, llvm::ConstantInt::get(held, rounded.bitcastToAPInt()), type};
}

Value Builder::constants(DType element, const std::vector<int64_t>& lanes) {
  std::vector<llvm::Constant*> each;
  for (int64_t lane : lanes) each.push_back(llvm::cast<llvm::Constant>(constant(element, lane).raw));
  return {this, each.size() == 1 ? each[0] : llvm::ConstantVector::get(each), element.withLanes(each.size())};
}

Value Builder::constantData(std::string_view bytes) {
  return {this, state_->ir.CreateGlobalString(bytes, "tirc.data", 0, &state_->module), kHandle};
}

Value Builder::global(const std::string& name, int64_t bytes, bool isShared) {
  llvm::GlobalVariable* variable = state_->module.getNamedGlobal(name);
  if (!variable) {
    llvm::Type* type = llvm::ArrayType::get(state_->ir.getInt8Ty(), bytes);
    variable = new llvm::GlobalVariable(state_->module, type, false, llvm::GlobalValue::InternalLinkage,
                                        llvm::Constant::getNullValue(type), name);
    variable->setAlignment(llvm::Align(kCacheLineBytes));
    if (isShared) {
      variable->setLinkage(llvm::GlobalValue::LinkOnceODRLinkage);
      variable->setVisibility(llvm::GlobalValue::HiddenVisibility);
      variable->setComdat(state_->module.getOrInsertComdat(name));
    }
  }
  return {this, variable, kHandle};
}

Value Builder::external(const std::string& name) {
  return {this, state_->module.getOrInsertGlobal(name, state_->ir.getInt8Ty()), kHandle};
}

Value Builder::stackSlot(int64_t bytes, int alignment) {
  llvm::Type* type = llvm::ArrayType::get(state_->ir.getInt8Ty(), bytes);
  auto* slot = new llvm::AllocaInst(type, 0, nullptr, llvm::Align(alignment), "",
                                    state_->function()->getEntryBlock().begin());
  return {this, slot, kHandle};
}

void Builder::whileAlive(const Values& slots, Action body) {
  for (const Value& slot : slots) state_->ir.CreateLifetimeStart(slot.raw);
  body();
  for (const Value& slot : slots) state_->ir.CreateLifetimeEnd(slot.raw);
}

Value Builder::advance(Value pointer, Value count, DType type) {
  if (constantLanes(count) == std::vector<int64_t>{0}) return pointer;
  llvm::Type* step =
      llvm::ArrayType::get(state_->ir.getInt8Ty(), (type.isHandle() ? indexType_ : type).bytes());
  // Not `inbounds`: a partial sum of an index, and the address of a masked access, may lie outside the
  // buffer.
  llvm::Value* address =
      state_->ir.CreateGEP(step, pointer.raw, count.raw, "", llvm::GEPNoWrapFlags::noUnsignedSignedWrap());
  return {this, address, kHandle.withLanes(std::max(count.lanes(), pointer.lanes()))};
}

Value Builder::load(DType type, const MemoryAccess& access) {
  llvm::IRBuilder<>& ir = state_->ir;
  llvm::Type* held = state_->typeOf(type);
  llvm::Value* zero = llvm::Constant::getNullValue(held);
  const llvm::Align alignment(access.alignment);
  llvm::Instruction* read = nullptr;
  if (access.address.type.isVector()) {
    read = ir.CreateMaskedGather(held, access.address.raw, alignment, access.mask.raw, zero);
  } else if (access.mask) {
    read = ir.CreateMaskedLoad(held, access.address.raw, alignment, access.mask.raw, zero);
  } else {
    read = ir.CreateAlignedLoad(held, access.address.raw, alignment);
  }
  markAliasClass(*state_, read, access.aliasClass);
  return {this, read, type};
}

void Builder::store(Value value, const MemoryAccess& access) {
  llvm::IRBuilder<>& ir = state_->ir;
  const llvm::Align alignment(access.alignment);
  llvm::Instruction* write = nullptr;
  if (access.address.type.isVector()) {
    write = ir.CreateMaskedScatter(value.raw, access.address.raw, alignment, access.mask.raw);
  } else if (access.mask) {
    write = ir.CreateMaskedStore(value.raw, access.address.raw, alignment, access.mask.raw);
  } else {
    write = ir.CreateAlignedStore(value.raw, access.address.raw, alignment);
  }
  markAliasClass(*state_, write, access.aliasClass);
}

Value Builder::load(DType type, Value address) {
  return load(type, {address, laneAlignment(type, indexType_)});
}

void Builder::store(Value value, Value address) {
  store(value, {address, laneAlignment(value.type, indexType_)});
}

Value Builder::chunkAddress(Value entry, int alignment, int aliasClass) {
  const Value chunk = load(kHandle, {entry, laneAlignment(kHandle, indexType_), aliasClass});
  auto* read = llvm::cast<llvm::LoadInst>(chunk.raw);
  read->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(state_->context, {}));
  llvm::Metadata* bytes = llvm::ConstantAsMetadata::get(state_->ir.getInt64(alignment));
  read->setMetadata(llvm::LLVMContext::MD_align, llvm::MDNode::get(state_->context, bytes));
  return chunk;
}

Value Builder::assumeAligned(Value pointer, int alignment) {
  state_->ir.CreateAlignmentAssumption(state_->module.getDataLayout(), pointer.raw, alignment);
  return pointer;
}

Value Builder::exchange(Value address, Value value) {
  llvm::Value* old = state_->ir.CreateAtomicRMW(llvm::AtomicRMWInst::Xchg, address.raw, value.raw, {},
                                                llvm::AtomicOrdering::AcquireRelease);
  return {this, old, value.type};
}

Value Builder::fetchAdd(Value address, Value value) {
  llvm::Value* old = state_->ir.CreateAtomicRMW(llvm::AtomicRMWInst::Add, address.raw, value.raw, {},
                                                llvm::AtomicOrdering::Monotonic);
  return {this, old, value.type};
}

Value Builder::loadShared(DType type, Value address) {
  const Value value = load(type, address);
  llvm::cast<llvm::LoadInst>(value.raw)->setAtomic(llvm::AtomicOrdering::Monotonic);
  return value;
}

Value Builder::tryIntrinsic(std::string_view name, DType result, const Values& arguments) {
  const llvm::Intrinsic::ID id =
      name.starts_with("llvm.") ? llvm::Intrinsic::lookupIntrinsicID(name) : llvm::Intrinsic::not_intrinsic;
  if (id == llvm::Intrinsic::not_intrinsic) return {};
  llvm::Type* resultType = state_->typeOf(result);
  llvm::SmallVector<llvm::Type*> params;
  for (const Value& argument : arguments) params.push_back(state_->arithmeticTypeOf(argument.type));
  llvm::FunctionType* type = llvm::FunctionType::get(state_->arithmeticTypeOf(result), params, false);
  llvm::SmallVector<llvm::Type*> overloads;
  if (!llvm::Intrinsic::isOverloaded(id)) {
    type = llvm::Intrinsic::getType(state_->context, id);
  } else if (!llvm::Intrinsic::getIntrinsicSignature(id, type, overloads)) {
    return {};
  }
  if (type->getNumParams() != arguments.size() || !fits(type->getReturnType(), resultType)) return {};
  std::vector<llvm::Value*> raw = rawValues(arguments);
  for (size_t i = 0; i < raw.size(); ++i) {
    if (!fits(raw[i]->getType(), type->getParamType(i))) return {};
    raw[i] = state_->ir.CreateBitCast(raw[i], type->getParamType(i));
  }
  llvm::Function* callee = llvm::Intrinsic::getOrInsertDeclaration(&state_->module, id, overloads);
  for (size_t i = 0; i < raw.size(); ++i) {
    if (callee->hasParamAttribute(i, llvm::Attribute::ImmArg) && !llvm::isa<llvm::Constant>(raw[i]))
      return {};
  }
  return {this, state_->ir.CreateBitCast(state_->ir.CreateCall(callee, raw), resultType), result};
}

Value Builder::intrinsic(std::string_view name, DType result, const Values& arguments) {
  const Value value = tryIntrinsic(name, result, arguments);
  if (!value) internalError(fmt::format("no intrinsic {} gives {}", name, result.name()));
  return value;
}

Value Builder::call(Value function, DType result, const Values& arguments) {
  llvm::FunctionType* type = functionType(state_->typeOf(result), arguments);
  llvm::CallInst* site = state_->ir.CreateCall(type, function.raw, rawValues(arguments));
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (const auto extension = extensionOf(arguments[i].type)) site->addParamAttr(i, *extension);
  }
  return {this, site, result};
}

Value Builder::call(const std::string& name, DType result, const Values& arguments) {
  llvm::FunctionType* type = functionType(state_->typeOf(result), arguments);
  return call({this, state_->module.getOrInsertFunction(name, type).getCallee(), kHandle}, result, arguments);
}

Builder::Values Builder::assembly(std::string_view text, std::string_view constraints, int results,
                                  const Values& arguments) {
  llvm::IRBuilder<>& ir = state_->ir;
  const std::vector<llvm::Type*> fields(results, ir.getInt32Ty());
  llvm::Type* resultType = results == 1 ? fields[0] : llvm::StructType::get(state_->context, fields);
  llvm::FunctionType* type = functionType(resultType, arguments);
  llvm::Value* all = ir.CreateCall(llvm::InlineAsm::get(type, text, constraints, true), rawValues(arguments));
  Values each;
  for (int i = 0; i < results; ++i)
    each.push_back({this, results == 1 ? all : ir.CreateExtractValue(all, i), kInt32});
  return each;
}

}  // namespace tirc

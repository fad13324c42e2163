// Control flow and functions.

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "tirc/codegen/backend.h"
#include "tirc/codegen/builder/state.h"
#include "tirc/codegen/native/machine_code.h"

namespace tirc {
namespace {

constexpr int kDefaultPriority = 65535;
/// The product of a nest's trips must stay within LLVM's block frequencies.
constexpr int64_t kMostWeightedTrips = 1024;

llvm::BasicBlock* newBlock(Builder::State& state, const char* name) {
  return llvm::BasicBlock::Create(state.context, name);
}

/// Appends the block, so that the function's blocks stand in the order in which they were filled.
void enter(Builder::State& state, llvm::BasicBlock* block) {
  block->insertInto(state.function());
  state.ir.SetInsertPoint(block);
}

llvm::MDNode* loopMetadata(llvm::LLVMContext& context, bool vectorize) {
  llvm::SmallVector<llvm::Metadata*> hints{nullptr};
  if (!vectorize) {
    llvm::Metadata* one = llvm::ConstantAsMetadata::get(llvm::ConstantInt::get(context, llvm::APInt(32, 1)));
    hints.push_back(
        llvm::MDNode::get(context, {llvm::MDString::get(context, "llvm.loop.isvectorized"), one}));
  }
  llvm::MDNode* loop = llvm::MDNode::getDistinct(context, hints);
  loop->replaceOperandWith(0, loop);
  return loop;
}

llvm::MDNode* weightsOf(llvm::LLVMContext& context, Likelihood likelihood) {
  llvm::MDBuilder metadata(context);
  if (likelihood == Likelihood::Even) return nullptr;
  return likelihood == Likelihood::Rare ? metadata.createUnlikelyBranchWeights()
                                        : metadata.createBranchWeights(15, 1);
}

llvm::Function* declare(Builder::State& state, const FunctionHead& head, const Target& target) {
  std::vector<llvm::Type*> types;
  for (const FunctionParam& param : head.params) types.push_back(state.typeOf(param.type));
  llvm::Function* function = llvm::Function::Create(
      llvm::FunctionType::get(state.typeOf(head.result), types, false),
      head.linkage == Linkage::Exported ? llvm::Function::ExternalLinkage : llvm::Function::InternalLinkage,
      head.name, state.module);
  function->setDSOLocal(true);
  function->setDoesNotThrow();
  function->addFnAttr("no-builtins");
  for (const auto& [key, value] : target.backend->codeOptions(target, head.isPortable).attributes) {
    function->addFnAttr(key, value);
  }
  for (llvm::Argument& argument : function->args()) {
    const FunctionParam& param = head.params[argument.getArgNo()];
    argument.setName(param.name);
    if (param.isUnaliased) argument.addAttr(llvm::Attribute::NoAlias);
    if (const auto extension = extensionOf(param.type)) argument.addAttr(*extension);
  }
  if (head.linkage == Linkage::Support) llvm::appendToCompilerUsed(state.module, function);
  return function;
}

const llvm::Function* ownerOf(const llvm::Value* value) {
  if (const auto* argument = llvm::dyn_cast<llvm::Argument>(value)) return argument->getParent();
  const auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
  return instruction ? instruction->getFunction() : nullptr;
}

}  // namespace

void Builder::ifThen(Value condition, Action then, Likelihood likelihood) {
  const auto thenArm = [&] {
    then();
    return Value();
  };
  choose(condition, thenArm, [] { return Value(); }, likelihood);
}

void Builder::ifElse(Value condition, Action then, Action otherwise) {
  const auto arm = [](Action action) {
    return [action] {
      action();
      return Value();
    };
  };
  choose(condition, arm(then), arm(otherwise));
}

Value Builder::choose(Value condition, Callback<Value()> then, Callback<Value()> otherwise,
                      Likelihood likelihood) {
  if (const auto known = constantLanes(condition)) return known->front() != 0 ? then() : otherwise();
  llvm::IRBuilder<>& ir = state_->ir;
  llvm::BasicBlock* thenBlock = newBlock(*state_, "then");
  llvm::BasicBlock* elseBlock = newBlock(*state_, "else");
  llvm::BasicBlock* join = newBlock(*state_, "join");
  ir.CreateCondBr(condition.raw, thenBlock, elseBlock, weightsOf(state_->context, likelihood));
  const auto emitArm = [&](llvm::BasicBlock* block, Callback<Value()> arm) {
    enter(*state_, block);
    const Value value = arm();
    return std::pair(value, ir.CreateBr(join)->getParent());
  };
  const auto [thenValue, thenEnd] = emitArm(thenBlock, then);
  const auto [elseValue, elseEnd] = emitArm(elseBlock, otherwise);
  enter(*state_, join);
  if (!thenValue || thenValue.type.isVoid()) return {};
  llvm::PHINode* phi = ir.CreatePHI(thenValue.raw->getType(), 2);
  phi->addIncoming(thenValue.raw, thenEnd);
  phi->addIncoming(elseValue.raw, elseEnd);
  return {this, phi, thenValue.type};
}

void Builder::forRange(Value begin, Value end, Callback<void(Value)> body, LoopHints hints) {
  const auto emitLoop = [&] {
    llvm::IRBuilder<>& ir = state_->ir;
    llvm::BasicBlock* loop = newBlock(*state_, "loop");
    llvm::BasicBlock* before = ir.CreateBr(loop)->getParent();
    enter(*state_, loop);
    llvm::PHINode* phi = ir.CreatePHI(begin.raw->getType(), 2);
    const Value counter{this, phi, begin.type};
    body(counter);
    const Value next = withoutOverflow(Op::Add, counter, counter.like(1));
    phi->addIncoming(begin.raw, before);
    phi->addIncoming(next.raw, ir.GetInsertBlock());
    llvm::BasicBlock* after = newBlock(*state_, "after");
    const uint32_t repeats = std::clamp<int64_t>(hints.expectedTrips - 1, 1, kMostWeightedTrips);
    ir.CreateCondBr(ne(next, end).raw, loop, after,
                    llvm::MDBuilder(state_->context).createBranchWeights(repeats, 1))
        ->setMetadata(llvm::LLVMContext::MD_loop, loopMetadata(state_->context, hints.vectorize));
    if (hints.vectorize) state_->function()->addFnAttr(kVectorizeAttribute);
    enter(*state_, after);
  };
  ifThen(begin < end, emitLoop, Likelihood::Usual);
}

Builder::Values Builder::iterate(const Values& initial, Callback<Value(const Values&)> holds,
                                 Callback<Values(const Values&)> step) {
  llvm::IRBuilder<>& ir = state_->ir;
  llvm::BasicBlock* test = newBlock(*state_, "test");
  llvm::BasicBlock* before = ir.CreateBr(test)->getParent();
  enter(*state_, test);
  Values current;
  for (const Value& value : initial)
    current.push_back({this, ir.CreatePHI(value.raw->getType(), 2), value.type});
  const Value goesOn = holds(current);
  llvm::BasicBlock* body = newBlock(*state_, "body");
  llvm::BasicBlock* after = newBlock(*state_, "after");
  ir.CreateCondBr(goesOn.raw, body, after);
  enter(*state_, body);
  const Values next = step(current);
  for (size_t i = 0; i < current.size(); ++i) {
    llvm::cast<llvm::PHINode>(current[i].raw)->addIncoming(initial[i].raw, before);
    llvm::cast<llvm::PHINode>(current[i].raw)->addIncoming(next[i].raw, ir.GetInsertBlock());
  }
  ir.CreateBr(test)->setMetadata(llvm::LLVMContext::MD_loop, loopMetadata(state_->context, false));
  enter(*state_, after);
  return current;
}

void Builder::leave(Value result) {
  state_->ir.CreateRet(result.raw);
  enter(*state_, newBlock(*state_, "unreachable"));
}

Value Builder::define(const FunctionHead& head, FunctionBody body) {
  if (llvm::Function* known = state_->defined.lookup(head.name)) return {this, known, kHandle};
  llvm::Function* function = declare(*state_, head, target_);
  state_->defined[head.name] = function;
  const llvm::IRBuilderBase::InsertPointGuard guard(state_->ir);
  state_->ir.SetInsertPoint(llvm::BasicBlock::Create(state_->context, "entry", function));
  Values params;
  for (llvm::Argument& argument : function->args()) {
    params.push_back({this, &argument, head.params[argument.getArgNo()].type});
  }
  const Value result = body(params);
  state_->ir.CreateRet(head.result.isVoid() ? nullptr : result.raw);
  return {this, function, kHandle};
}

bool Builder::isDefined(const std::string& name) const { return state_->defined.contains(name); }

Value Builder::callHelper(const std::string& name, DType result, const Values& arguments, FunctionBody body) {
  FunctionHead head{name, result};
  for (const Value& argument : arguments) head.params.push_back({"", argument.type});
  return call(define(head, body), result, arguments);
}

Builder::Closure Builder::outline(Action body) {
  llvm::IRBuilder<>& ir = state_->ir;
  const llvm::Function* parent = state_->function();
  const FunctionHead head{fmt::format("{}.task{}", parent->getName().str(), state_->defined.size()),
                          kVoid,
                          {{"closure", kHandle}}};
  const Value address = define(head, [&](const Values&) {
    body();
    return Value();
  });

  auto* function = llvm::cast<llvm::Function>(address.raw);
  llvm::MapVector<llvm::Value*, llvm::SmallVector<llvm::Use*>> captures;
  for (llvm::BasicBlock& block : *function) {
    for (llvm::Instruction& instruction : block) {
      for (llvm::Use& use : instruction.operands()) {
        if (ownerOf(use.get()) == parent) captures[use.get()].push_back(&use);
      }
    }
  }
  std::vector<llvm::Type*> fields;
  for (const auto& capture : captures) fields.push_back(capture.first->getType());
  llvm::StructType* layout = llvm::StructType::get(state_->context, fields);
  const llvm::DataLayout& sizes = state_->module.getDataLayout();
  const Value data = stackSlot(sizes.getTypeAllocSize(layout), sizes.getPrefTypeAlign(layout).value());

  llvm::IRBuilder<> inside(&function->getEntryBlock(),
                           function->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  int field = 0;
  for (const auto& [value, uses] : captures) {
    ir.CreateStore(value, ir.CreateStructGEP(layout, data.raw, field));
    llvm::Value* copy =
        inside.CreateLoad(value->getType(), inside.CreateStructGEP(layout, function->getArg(0), field++));
    for (llvm::Use* use : uses) use->set(copy);
  }
  return {address, data};
}

void Builder::runAtLoad(Value function) {
  llvm::appendToGlobalCtors(state_->module, llvm::cast<llvm::Function>(function.raw), kDefaultPriority);
}

void Builder::runAtUnload(Value function) {
  llvm::appendToGlobalDtors(state_->module, llvm::cast<llvm::Function>(function.raw), kDefaultPriority);
}

}  // namespace tirc

#include "tirc/codegen/native/machine_code.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/PassInfo.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Target/TargetMachine.h>

#include <map>
#include <mutex>
#include <set>

#include "tirc/codegen/backend.h"

namespace tirc {
namespace {

// Lowering has already tiled, unrolled and vectorized. What is left is to keep tiles in registers, and to
// share and hoist addresses and loads; LLVM's full pipeline gains nothing more at several times the cost.
constexpr std::string_view kPipeline =
    "sroa,instsimplify,simplifycfg,early-cse<memssa>,loop-mssa(licm<allowspeculation>),infer-alignment,"
    "instsimplify,adce,simplifycfg";
constexpr std::string_view kVectorizerPipeline = "loop-vectorize,early-cse,instsimplify,adce,simplifycfg";

void initializeOnce(const Backend& backend) {
  static std::mutex mutex;
  static std::set<const Backend*> initialized;
  const std::scoped_lock lock(mutex);
  if (!initialized.insert(&backend).second) return;
  const std::scoped_lock alone(llvmOptionsLock());
  backend.initializeLlvm();
}

/// A TargetMachine keeps tables that take longer to make than a small kernel takes to compile, and serves one
/// thread at a time.
llvm::TargetMachine& machineFor(const Target& target) {
  thread_local std::map<std::string, std::unique_ptr<llvm::TargetMachine>> machines;
  const CodeOptions code = target.backend->codeOptions(target, false);
  std::unique_ptr<llvm::TargetMachine>& machine = machines[target.triple + code.cpu + code.features];
  if (machine) return *machine;
  initializeOnce(*target.backend);
  const llvm::Triple triple(target.triple);
  std::string problem;
  const llvm::Target* architecture = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!architecture) internalError(problem);
  llvm::TargetOptions options;
  options.UseInitArray = true;
  options.MCOptions.AsmVerbose = true;
  machine.reset(architecture->createTargetMachine(triple, code.cpu, code.features, options, llvm::Reloc::PIC_,
                                                  llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
  return *machine;
}

void verify(const llvm::Module& module) {
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(module, &stream)) internalError("invalid LLVM IR: " + problems);
}

/// Without this, LLVM would print an error and end the process.
void keepFirstError(const llvm::DiagnosticInfo* diagnostic, void* context) {
  auto& message = *static_cast<std::string*>(context);
  if (diagnostic->getSeverity() != llvm::DS_Error || !message.empty()) return;
  llvm::raw_string_ostream stream(message);
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

class CodePasses : public llvm::legacy::PassManager {
 public:
  explicit CodePasses(const Backend& backend) : backend_(backend) {}

  void add(llvm::Pass* added) override {
    std::unique_ptr<llvm::Pass> pass(added);
    const llvm::PassInfo* info = llvm::Pass::lookupPassInfo(pass->getPassID());
    const std::string_view name = info ? info->getPassArgument() : "";
    if (llvm::Pass* replacement = backend_.replacementOf(name)) pass.reset(replacement);
    if (!backend_.skipsPass(name)) PassManager::add(pass.release());
  }

 private:
  const Backend& backend_;
};

}  // namespace

void prepareModule(llvm::Module& module, const Target& target) {
  module.setTargetTriple(llvm::Triple(target.triple));
  module.setDataLayout(machineFor(target).createDataLayout());
  module.setPICLevel(llvm::PICLevel::BigPIC);
}

void runPasses(Builder& builder, std::string_view pipeline, std::string_view attribute) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder registry(&machineFor(builder.target()));
  registry.registerModuleAnalyses(modules);
  registry.registerFunctionAnalyses(functions);
  registry.registerLoopAnalyses(loops);
  registry.crossRegisterProxies(loops, functions, components, modules);
  llvm::FunctionPassManager passes;
  llvm::cantFail(registry.parsePassPipeline(passes, pipeline));
  for (llvm::Function& function : builder.module()) {
    if (function.isDeclaration() || !(attribute.empty() || function.hasFnAttribute(attribute))) continue;
    passes.run(function, functions);
    functions.clear(function, function.getName());
  }
}

std::string compileModule(Builder& builder, ArtifactKind kind) {
  llvm::Module& module = builder.module();
  llvm::TargetMachine& machine = machineFor(builder.target());
  const std::shared_lock lock(llvmOptionsLock());
  std::string problem;
  module.getContext().setDiagnosticHandlerCallBack(keepFirstError, &problem);
  verify(module);
  runPasses(builder, kPipeline);
  runPasses(builder, kVectorizerPipeline, kVectorizeAttribute);
  builder.target().backend->refine(builder);
  verify(module);

  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (kind == ArtifactKind::LlvmIr) {
    module.print(stream, nullptr);
  } else {
    CodePasses passes(*builder.target().backend);
    const auto type = kind == ArtifactKind::Assembly ? llvm::CodeGenFileType::AssemblyFile
                                                     : llvm::CodeGenFileType::ObjectFile;
    TIRC_CHECK(!machine.addPassesToEmitFile(passes, stream, nullptr, type));
    passes.run(module);
  }
  if (!problem.empty()) throw error("cannot-compile", "LLVM refused the code: {}", problem);
  return std::string(bytes);
}

void setLlvmFlag(std::string_view name, bool value) {
  llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name);
  TIRC_CHECK(option);
  static_cast<llvm::cl::opt<bool>*>(option)->setInitialValue(value);
}

std::shared_mutex& llvmOptionsLock() {
  static std::shared_mutex lock;
  return lock;
}

}  // namespace tirc

#include "tirc/codegen/native/jit.h"

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include "tirc/ir/diagnostic.h"

namespace tirc {
namespace {

namespace orc = llvm::orc;

class Resolver : public orc::DefinitionGenerator {
 public:
  Resolver(void* (*resolve)(const std::string&), std::string& missing)
      : resolve_(resolve), missing_(missing) {}

  llvm::Error tryToGenerate(orc::LookupState& /*state*/, orc::LookupKind /*kind*/, orc::JITDylib& library,
                            orc::JITDylibLookupFlags /*flags*/, const orc::SymbolLookupSet& wanted) override {
    orc::SymbolMap found;
    for (const auto& entry : wanted) {
      const std::string name = (*entry.first).str();
      if (void* address = resolve_(name)) {
        found[entry.first] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
      } else if (missing_.empty() || name < missing_) {
        missing_ = name;
      }
    }
    return found.empty() ? llvm::Error::success() : library.define(orc::absoluteSymbols(std::move(found)));
  }

 private:
  void* (*resolve_)(const std::string&);
  std::string& missing_;
};

}  // namespace

/// A session to each object, so that nothing of one, not even its symbols' names, outlives it.
struct LoadedObject::Session {
  ~Session() { llvm::consumeError(execution.endSession()); }

  orc::ExecutionSession execution{llvm::cantFail(
      orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))};
  orc::ObjectLinkingLayer linker{execution};
  orc::JITDylib& library = execution.createBareJITDylib("kernel");
  std::string missingSymbol;
  std::string problem;
};

LoadedObject::LoadedObject(const std::string& object, void* (*resolve)(const std::string&))
    : session_(std::make_unique<Session>()) {
  Session& session = *session_;
  session.execution.setErrorReporter(
      [&session](llvm::Error why) { session.problem = toString(std::move(why)); });
  session.library.addGenerator(std::make_unique<Resolver>(resolve, session.missingSymbol));
  llvm::cantFail(session.linker.add(session.library, llvm::MemoryBuffer::getMemBufferCopy(object)));
}

LoadedObject::~LoadedObject() = default;

void* LoadedObject::find(std::string_view symbol) const {
  auto found = session_->execution.lookup({&session_->library}, symbol);
  if (found) return found->getAddress().toPtr<void*>();
  const std::string why = toString(found.takeError());
  if (!session_->missingSymbol.empty()) {
    throw error("link-failed", "the kernel calls `{}`, which this process does not have",
                session_->missingSymbol)
        .help("build an object with `tirc build`, and link it with that function");
  }
  throw error("link-failed", "the kernel cannot be loaded: {}",
              session_->problem.empty() ? why : session_->problem);
}

}  // namespace tirc

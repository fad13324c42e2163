// Kernels that run in this process.

#include <dlfcn.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/Support/MemoryBuffer.h>
#include <unistd.h>

#include "tirc/codegen/emit/module.h"
#include "tirc/codegen/native/jit.h"
#include "tirc/codegen/native/machine_code.h"
#include "tirc/codegen/x86/backend.h"

namespace tirc::x86 {
namespace {

/// Whether this process is a fork that has not called `exec`, by the flags in the ninth field of its status.
bool isBareFork() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  const auto status = llvm::MemoryBuffer::getFileAsStream("/proc/self/stat");
  if (!status) return false;
  // The second field is the program's name, which may hold anything.
  llvm::SmallVector<llvm::StringRef> fields;
  (*status)->getBuffer().rsplit(") ").second.split(fields, ' ');
  unsigned flags = 0;
  return fields.size() > 6 && !fields[6].getAsInteger(10, flags) && (flags & kForkedWithoutExec) != 0;
}

struct OpenMp {
  void* library = nullptr;
  pid_t poolOwner = 0;
};

/// Loaded on first use, which most commands never reach, and shared with the rest of the program.
OpenMp& openMp() {
  static OpenMp loaded = [] {
    // If the program had loaded it, then it may have started threads that a fork has left behind.
    const bool wasLoaded = dlopen(kOpenMpLibrary, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
    return OpenMp{dlopen(kOpenMpLibrary, RTLD_NOW | RTLD_NODELETE), wasLoaded && isBareFork() ? 0 : getpid()};
  }();
  return loaded;
}

void* resolve(const std::string& symbol) {
  if (symbol == kPoolOwnerSymbol) return &openMp().poolOwner;
  if (symbol.starts_with("GOMP_") || symbol.starts_with("omp_"))
    return dlsym(openMp().library, symbol.c_str());
  return dlsym(RTLD_DEFAULT, symbol.c_str());
}

class ProcessKernel : public Kernel {
 public:
  ProcessKernel(const std::string& object, bool hasScratch)
      : object_(object, resolve),
        entry_(reinterpret_cast<Entry>(object_.find(kEntrySymbol))),
        freeScratch_(hasScratch ? reinterpret_cast<void (*)()>(object_.find(kFreeScratchSymbol)) : nullptr) {}

  ~ProcessKernel() override {
    if (freeScratch_) freeScratch_();
  }

  void run(const Arguments& arguments) const override { checkStatus(entry_(slotsOf(arguments).data())); }
  Entry entry() const override { return entry_; }

 private:
  LoadedObject object_;
  Entry entry_;
  void (*freeScratch_)();
};

}  // namespace

std::unique_ptr<Kernel> loadIntoProcess(const Function& function, const Target& target) {
  if (!backend().libraries({function}).empty() && !openMp().library) {
    throw error("cannot-run", "parallel loops need {}, which is not installed", kOpenMpLibrary)
        .help("on Debian and Ubuntu, install the package libgomp1");
  }
  Builder builder(target);
  const std::unique_ptr<Runtime> runtime = makeRuntime(builder, Destination::Process);
  defineSlotFunction(builder, *runtime, function);
  runtime->finish();
  const bool hasScratch = builder.isDefined(kFreeScratchSymbol);
  return std::make_unique<ProcessKernel>(compileModule(builder, ArtifactKind::Object), hasScratch);
}

}  // namespace tirc::x86

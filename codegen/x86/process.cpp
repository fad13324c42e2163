// Kernels that run in this process.

#include <dlfcn.h>
#include <unistd.h>

#include "tirc/codegen/emit/module.h"
#include "tirc/codegen/native/jit.h"
#include "tirc/codegen/native/machine_code.h"
#include "tirc/codegen/x86/backend.h"

namespace tirc::x86 {
namespace {

const pid_t kFirstProcess = getpid();

struct OpenMp {
  void* library = nullptr;
  pid_t poolOwner = 0;
};

/// Loaded on first use, which most commands never reach, and shared with the rest of the program.
OpenMp& openMp() {
  static OpenMp loaded = [] {
    // If the program had loaded it, then it may have started threads before any fork since tirc was loaded.
    const bool wasLoaded = dlopen(kOpenMpLibrary, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
    return OpenMp{dlopen(kOpenMpLibrary, RTLD_NOW | RTLD_NODELETE), wasLoaded ? kFirstProcess : getpid()};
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

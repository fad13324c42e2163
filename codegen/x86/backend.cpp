#include "tirc/codegen/x86/backend.h"

#include <dlfcn.h>
#include <llvm-c/Target.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Support/Threading.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>
#include <llvm/TargetParser/X86TargetParser.h>
#include <unistd.h>

#include <cstdlib>

#include "tirc/codegen/x86/features.h"

namespace tirc::x86 {
namespace {

constexpr const char* kBaselineCpu = "x86-64";

/// Lowering has put the instructions in an order that fits the registers. The two schedulers only make a full
/// tile spill, and the others find nothing in such code that is worth their time.
constexpr std::string_view kSkippedPasses[] = {"machine-scheduler",
                                               "post-RA-sched",
                                               "machine-combiner",
                                               "mergeicmps",
                                               "expand-memcmp",
                                               "consthoist",
                                               "early-ifcvt",
                                               "early-tailduplication",
                                               "tailduplication",
                                               "shrink-wrap",
                                               "postra-machine-sink",
                                               "lrshrink",
                                               "x86-avoid-sfb",
                                               "x86-cf-opt",
                                               "x86-cmov-conversion",
                                               "x86-domain-reassignment",
                                               "x86-fixup-vector-constants",
                                               "x86-optimize-leas",
                                               "x86-partial-reduction"};

/// CPUID is slow in a virtual machine, so it is asked once.
const llvm::StringMap<bool>& hostFeatures() {
  static const llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  return features;
}

bool isHostX86() { return llvm::Triple(llvm::sys::getProcessTriple()).getArch() == llvm::Triple::x86_64; }

llvm::StringMap<bool> featuresOf(llvm::StringRef cpu) {
  llvm::SmallVector<llvm::StringRef> listed;
  llvm::X86::getFeaturesForCPU(cpu, listed);
  llvm::StringMap<bool> features;
  for (const llvm::StringRef feature : listed) {
    features[feature] = true;
    llvm::X86::updateImpliedFeatures(feature, true, features);
  }
  return features;
}

/// The size of the team that OpenMP will start.
int defaultThreads() {
  // Once it is loaded, it may have bound this thread to one core, or been told another size by the program.
  if (void* library = dlopen(kOpenMpLibrary, RTLD_LAZY | RTLD_NOLOAD)) {
    const int team = reinterpret_cast<int (*)()>(dlsym(library, "omp_get_max_threads"))();
    dlclose(library);
    return team;
  }
  const char* setting = std::getenv("OMP_NUM_THREADS");
  int threads = 0;
  if (setting && llvm::to_integer(llvm::StringRef(setting).split(',').first.trim(), threads, 10) &&
      threads > 0) {
    return threads;
  }
  return llvm::hardware_concurrency().compute_thread_count();
}

Machine machineOf(const Target& target) {
  Machine machine;
  const bool hasAvx512 = target.has("avx512bw") && target.has("avx512vl");
  machine.vectorBytes = hasAvx512 ? 64 : target.has("avx") ? 32 : 16;
  machine.vectorRegisters = hasAvx512 ? 32 : 16;
  machine.hasFma = target.has("fma");
  machine.hasCheapMasks = machine.hasBroadcastOperands = hasAvx512;
  if (target.has("avx512vnni") || target.has("avxvnni")) machine.dots.push_back({kUInt8, kInt8, 4});
  machine.dots.push_back({kInt16, kInt16, 2});
  machine.l2Bytes = int64_t{hasAvx512 ? 1024 : 512} << 10;
  machine.threads = defaultThreads();
  return machine;
}

void readHostCaches([[maybe_unused]] Machine& machine) {
#ifdef _SC_LEVEL1_DCACHE_SIZE
  static const int64_t l1 = sysconf(_SC_LEVEL1_DCACHE_SIZE);
  static const int64_t l2 = sysconf(_SC_LEVEL2_CACHE_SIZE);
  static const int64_t l3 = sysconf(_SC_LEVEL3_CACHE_SIZE);
  if (l1 > 0) machine.l1Bytes = l1;
  if (l2 > 0) machine.l2Bytes = l2;
  if (l3 > 0) machine.l3Bytes = l3;
#endif
}

class X86Backend : public Backend {
 public:
  std::vector<std::string> targetNames() const override {
    llvm::SmallVector<llvm::StringRef> names{"host"};
    llvm::X86::fillValidCPUArchList(names, true);
    return {names.begin(), names.end()};
  }

  std::optional<Target> describe(std::string_view name) const override {
    const bool isHost = name == "host" && isHostX86();
    if (!isHost && llvm::X86::parseArchX86(name, true) == llvm::X86::CK_None) return std::nullopt;
    static const std::string hostCpu = llvm::sys::getHostCPUName().str();
    Target target{.triple = "x86_64-unknown-linux-gnu", .cpu = isHost ? hostCpu : std::string(name)};
    const llvm::StringMap<bool> present = isHost ? hostFeatures() : featuresOf(name);
    for (const Feature& feature : kFeatures) {
      if (present.lookup(feature.name)) target.features.emplace_back(feature.name);
    }
    target.machine = machineOf(target);
    if (isHost) readHostCaches(target.machine);
    return target;
  }

  bool isEmulated() const override { return false; }

  std::string whyNotRunnable(const Target& target) const override {
    if (!isHostX86()) return "this is not an x86-64 machine";
    std::vector<std::string> missing = target.features;
    std::erase_if(missing, [](const std::string& feature) { return hostFeatures().lookup(feature); });
    return missing.empty() ? "" : "this CPU lacks " + llvm::join(missing, ", ");
  }

  void initializeLlvm() const override {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
  }

  /// The named CPU only tunes the code; what it may use is listed feature by feature.
  CodeOptions codeOptions(const Target& target, bool isPortable) const override {
    CodeOptions options{kBaselineCpu};
    if (!isPortable && !target.features.empty()) options.features = "+" + llvm::join(target.features, ",+");
    const std::string width = std::to_string(target.machine.vectorBytes * 8);
    options.attributes = {{"target-cpu", kBaselineCpu},
                          {"target-features", options.features},
                          {"tune-cpu", target.cpu.starts_with(kBaselineCpu) ? "generic" : target.cpu},
                          {"prefer-vector-width", width},
                          {"min-legal-vector-width", width},
                          {"probe-stack", "inline-asm"}};
    return options;
  }

  std::unique_ptr<Instructions> makeInstructions(Builder& builder) const override {
    return x86::makeInstructions(builder);
  }

  std::unique_ptr<Runtime> makeRuntime(Builder& builder, Destination destination) const override {
    return x86::makeRuntime(builder, destination);
  }

  void refine(Builder& builder) const override {
    scalarizeSingleLaneStores(builder);
    shareTileAddresses(builder);
  }

  bool skipsPass(std::string_view name) const override { return llvm::is_contained(kSkippedPasses, name); }

  std::vector<std::string> libraries(const std::vector<Function>& functions) const override {
    bool usesThreads = false;
    for (const Function& function : functions) {
      walk(function.body, [&](const Stmt& stmt) {
        usesThreads = usesThreads || (stmt.as<For>() && stmt.to<For>().loopKind == LoopKind::Parallel);
      });
    }
    return usesThreads ? std::vector<std::string>{kOpenMpLibrary} : std::vector<std::string>{};
  }

  std::unique_ptr<Kernel> load(const Function& function, const Target& target) const override {
    return loadIntoProcess(function, target);
  }
};

}  // namespace

const Backend& backend() {
  static const X86Backend instance;
  return instance;
}

}  // namespace tirc::x86

#include "tirc/codegen/hexagon/backend.h"

#include <llvm-c/Target.h>
#include <llvm/ADT/StringExtras.h>

#include <unordered_set>

#include "tirc/codegen/native/machine_code.h"

namespace tirc::hexagon {
namespace {

struct Version {
  int number;
  int vtcmKiB;
};

constexpr Version kVersions[] = {{66, 256},  {67, 256},  {68, 4096}, {69, 8192}, {71, 8192},
                                 {73, 8192}, {75, 8192}, {79, 8192}, {81, 8192}};
constexpr std::string_view kIeeeSuffix = "+ieee";

/// These take most of the time to compile, and save about one packet in a hundred.
constexpr const char* kSlowPasses[] = {"hexagon-bit",       "hexagon-insert",       "hexagon-commgep",
                                       "hexagon-opt-spill", "hexagon-loop-resched", "rdf-opt"};

std::string nameOf(const Version& version) { return fmt::format("hexagon-v{}", version.number); }

Machine machineOf(const Version& version) {
  Machine machine;
  machine.addressBits = 32;
  machine.vectorBytes = kVectorBytes;
  machine.vectorRegisters = 32;
  machine.hasFloatVectors = version.number >= kFloatVersion;
  machine.hasBroadcastOperands = true;
  machine.loadPorts = 1;
  machine.fmaLatency = 2;
  machine.dots = {{kUInt8, kUInt8, 4}, {kUInt8, kInt8, 4}, {kInt8, kInt8, 4}, {kInt16, kInt16, 2}};
  machine.cacheLineBytes = kVectorBytes;
  // HVX reads from the second level, so that is the nearest cache that a tile can count on.
  machine.l1Bytes = int64_t{256} << 10;
  machine.l2Bytes = machine.l3Bytes = int64_t{512} << 10;
  machine.hasChunkTables = true;
  machine.vtcmBytes = int64_t{version.vtcmKiB} << 10;
  return machine;
}

class HexagonBackend : public Backend {
 public:
  std::vector<std::string> targetNames() const override {
    std::vector<std::string> names;
    for (const Version& version : kVersions) {
      names.push_back(nameOf(version));
      if (version.number >= kFloatVersion) names.push_back(nameOf(version).append(kIeeeSuffix));
    }
    return names;
  }

  std::optional<Target> describe(std::string_view name) const override {
    const bool isIeee = name.ends_with(kIeeeSuffix);
    if (isIeee) name.remove_suffix(kIeeeSuffix.size());
    for (const Version& version : kVersions) {
      if (name != nameOf(version) || (isIeee && version.number < kFloatVersion)) continue;
      Target target{.triple = "hexagon-unknown-linux-musl", .cpu = fmt::format("hexagonv{}", version.number)};
      target.features = {fmt::format("hvxv{}", version.number), "hvx-length128b"};
      if (version.number >= kFloatVersion)
        target.features.emplace_back(isIeee ? "hvx-ieee-fp" : "hvx-qfloat");
      target.machine = machineOf(version);
      return target;
    }
    return std::nullopt;
  }

  bool isEmulated() const override { return true; }

  std::string whyNotRunnable(const Target& /*target*/) const override {
    return findEmulator().empty()
               ? "`qemu-hexagon` is not on the PATH; Debian and Ubuntu have it in qemu-user"
               : "";
  }

  void initializeLlvm() const override {
    LLVMInitializeHexagonTargetInfo();
    LLVMInitializeHexagonTarget();
    LLVMInitializeHexagonTargetMC();
    LLVMInitializeHexagonAsmPrinter();
    LLVMInitializeHexagonAsmParser();
    LLVMInitializeHexagonDisassembler();
    for (const char* pass : kSlowPasses) setLlvmFlag(pass, false);
    for (const char* pass : {"disable-hcp", "disable-hexagon-amodeopt"}) setLlvmFlag(pass, true);
    // It merges unaligned accesses into aligned ones that may reach past a buffer.
    setLlvmFlag("hexagon-vector-combine", false);
    // It puts stores among a block's phis.
    setLlvmFlag("hexagon-opt-vextract", false);
    // A load in the packet of an earlier store to its address can get the old value under QEMU.
    setLlvmFlag("slot1-store-slot0-load", false);
    // See orderStores.
    setLlvmFlag("hexagon-packetize-volatiles", false);
  }

  /// Small data needs relocations that lld lacks.
  CodeOptions codeOptions(const Target& target, bool /*isPortable*/) const override {
    const std::string features = "+" + llvm::join(target.features, ",+") + ",-small-data";
    return {target.cpu, features, {{"target-cpu", target.cpu}, {"target-features", features}}};
  }

  std::unique_ptr<Instructions> makeInstructions(Builder& builder) const override {
    return hexagon::makeInstructions(builder);
  }

  std::unique_ptr<Runtime> makeRuntime(Builder& builder, Destination /*destination*/) const override {
    return hexagon::makeRuntime(builder);
  }

  void refine(Builder& builder) const override {
    selectHvx(builder);
    defineSupportFunctions(builder);
  }

  /// Software pipelining moves accesses past an increment, and gives them offsets that they cannot encode.
  bool skipsPass(std::string_view pass) const override { return pass == "pipeliner"; }

  llvm::Pass* replacementOf(std::string_view pass) const override {
    return pass == "machine-scheduler" || pass == "post-RA-sched" ? makeScheduler(pass == "post-RA-sched")
                                                                  : nullptr;
  }

  /// A buffer that is accessed as vectors starts at one, and so does each of its chunks.
  int requiredAlignment(const Function& function, const Buffer& param) const override {
    std::unordered_set<NodeId> views{param->id};
    bool isVectorized = false;
    const auto note = [&](const Buffer& buffer, DType type) {
      isVectorized = isVectorized || (type.isVector() && views.contains(buffer->id));
    };
    walk(function.body, [&](const Stmt& stmt) {
      const auto* declaration = stmt.as<DeclBuffer>();
      if (declaration && views.contains(declaration->source->id)) views.insert(declaration->view->id);
      if (const auto* store = stmt.as<Store>()) note(store->buffer, store->value.type());
    });
    walkExprs(function.body, [&](const Expr& expr) {
      if (const auto* read = expr.as<Load>()) note(read->buffer, expr.type());
    });
    return isVectorized ? kVectorBytes : 1;
  }

  std::unique_ptr<Kernel> load(const Function& function, const Target& target) const override {
    return loadIntoEmulator(function, target);
  }
};

}  // namespace

const Backend& backend() {
  static const HexagonBackend instance;
  return instance;
}

int versionOf(const Target& target) { return std::stoi(target.cpu.substr(target.cpu.find('v') + 1)); }

}  // namespace tirc::hexagon

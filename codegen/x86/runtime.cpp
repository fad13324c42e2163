// What generated code needs on Linux: a check of the CPU, OpenMP's threads, and scratch memory.

#include <array>
#include <map>

#include "tirc/codegen/x86/backend.h"
#include "tirc/codegen/x86/features.h"

namespace tirc::x86 {
namespace {

using Values = Builder::Values;

// A call hands its scratch blocks to a table instead of freeing them, so that the next finds them mapped and
// in the cache. Each thread of a team has a cache line of slots, one for each block that it holds at a time.
// A block is taken out of its slot while in use, so callers that meet at a slot only cost each other a
// malloc.
constexpr int kTableThreads = 256;
constexpr int kSlotsPerThread = 8;
/// A block starts with its capacity, on a cache line of its own.
constexpr int kBlockHeader = 64;
constexpr int64_t kHugePage = int64_t{2} << 20;
constexpr int kAdviseHugePages = 14;

class LinuxRuntime : public Runtime {
 public:
  LinuxRuntime(Builder& builder, Destination destination) : builder_(builder), destination_(destination) {}

  void defineEntry(const FunctionHead& head, Builder::FunctionBody body) override {
    if (destination_ == Destination::Process || builder_.target().features.empty()) {
      builder_.define(head, body);
      return;
    }
    // Even a prologue may use the features, so the check stands in a function that is built without them.
    const Value checked = builder_.define({head.name + ".body", head.result, head.params}, body);
    FunctionHead portable = head;
    portable.isPortable = true;
    builder_.define(portable, [&](const Values& arguments) {
      const auto refuseUnlessSupported = [&] {
        builder_.ifThen(eq(builder_.call(defineCpuCheck(), kInt32, {}), 0), [&] {
          builder_.leave(builder_.integer(static_cast<int>(Status::MissingCpuFeatures)));
        });
      };
      builder_.ifThen(eq(builder_.loadShared(kInt32, cpuIsSupported()), 0), refuseUnlessSupported,
                      Likelihood::Rare);
      return builder_.call(checked, kInt32, arguments);
    });
  }

  Value acquire(Value bytes, const ScratchPlace& place) override {
    usesScratch_ = true;
    return builder_.callHelper("tirc.acquire", kHandle, {slotOf(place), bytes}, [&](const Values& params) {
      const Value needed = params[1] + kBlockHeader;
      const Value kept = builder_.exchange(params[0], builder_.constant(kHandle, 0));
      builder_.ifThen(ne(kept, 0), [&] {
        builder_.ifThen(builder_.load(kInt64, kept) >= needed, [&] { builder_.leave(contentsOf(kept)); });
      });
      builder_.call("free", kVoid, {kept});
      return allocate(needed);
    });
  }

  void release(Value memory, const ScratchPlace& place) override {
    const Value displaced =
        builder_.exchange(slotOf(place), builder_.advance(memory, builder_.index(-kBlockHeader)));
    builder_.ifThen(ne(displaced, 0), [&] { builder_.call("free", kVoid, {displaced}); }, Likelihood::Rare);
  }

  bool hasThreads() const override { return true; }

  void runOnTeam(Callback<void(Value, Value)> task) override {
    usesThreads_ = true;
    const Builder::Closure closure = builder_.outline([&] {
      const Value thread = convert(kInt64, builder_.call("omp_get_thread_num", kUInt32, {}));
      task(thread, convert(kInt64, builder_.call("omp_get_num_threads", kUInt32, {})));
    });
    // A forked child has OpenMP's record of its threads but not the threads, and would wait for them for
    // ever.
    const Value isForked = ne(builder_.call("getpid", kInt32, {}), builder_.load(kInt32, poolOwner()));
    const Value threads =
        select(isForked, builder_.integer(1), builder_.integer(builder_.target().fixedThreads));
    builder_.call("GOMP_parallel", kVoid, {closure.function, closure.data, threads, builder_.integer(0)});
  }

  void finish() override {
    if (usesScratch_) defineFreeScratch();
    if (!usesThreads_ || destination_ == Destination::Process) return;
    builder_.runAtLoad(builder_.define(loaderHook("tirc.note_process"), [&](const Values&) {
      builder_.store(builder_.call("getpid", kInt32, {}), poolOwner());
      return Value();
    }));
  }

 private:
  /// What the loader calls runs before, and without, the check of the CPU.
  FunctionHead loaderHook(const char* name) const {
    const bool isFile = destination_ == Destination::File;
    return {.name = name, .linkage = isFile ? Linkage::Internal : Linkage::Exported, .isPortable = isFile};
  }

  Value poolOwner() {
    return destination_ == Destination::File ? builder_.global(kPoolOwnerSymbol, 4)
                                             : builder_.external(kPoolOwnerSymbol);
  }

  Value cpuIsSupported() { return builder_.global("tirc.cpu_is_supported", 4); }

  /// The kernels of one program share a table, so a chain of them keeps one set of blocks.
  Value table() {
    return builder_.global("tirc.scratch.v1", kTableThreads * kSlotsPerThread * 8,
                           destination_ == Destination::File);
  }

  Value slotOf(const ScratchPlace& place) {
    const Value slot = (place.thread & (kTableThreads - 1)) * kSlotsPerThread + place.depth % kSlotsPerThread;
    return builder_.advance(table(), slot, kHandle);
  }

  Value contentsOf(Value block) { return builder_.advance(block, builder_.index(kBlockHeader)); }

  /// A large block takes huge pages, which spare the TLB and keep a packed panel from colliding in the cache.
  Value allocate(Value bytes) {
    const Value isLarge = bytes >= kHugePage / 8;
    const Value alignment = select(isLarge, bytes.like(kHugePage), bytes.like(kBlockHeader));
    const Value capacity = (bytes + alignment - 1) & -alignment;
    const Value block = builder_.call("aligned_alloc", kHandle, {alignment, capacity});
    builder_.ifThen(eq(block, 0), [&] { builder_.leave(block); });
    builder_.ifThen(isLarge, [&] {
      builder_.call("madvise", kInt32, {block, capacity, builder_.integer(kAdviseHugePages)});
    });
    builder_.store(capacity, block);
    return contentsOf(block);
  }

  void defineFreeScratch() {
    const Value function = builder_.define(loaderHook(kFreeScratchSymbol), [&](const Values&) {
      builder_.forRange(builder_.index(0), builder_.index(kTableThreads * kSlotsPerThread), [&](Value slot) {
        const Value address = builder_.advance(table(), slot, kHandle);
        builder_.ifThen(ne(builder_.loadShared(kHandle, address), 0), [&] {
          builder_.call("free", kVoid, {builder_.exchange(address, builder_.constant(kHandle, 0))});
        });
      });
      return Value();
    });
    if (destination_ == Destination::File) builder_.runAtUnload(function);
  }

  Values cpuid(unsigned leaf, unsigned subleaf) {
    const Values inputs{builder_.constant(kInt32, leaf), builder_.constant(kInt32, subleaf)};
    return builder_.assembly("cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}", 4, inputs);
  }

  /// Gives 1 if the CPU has every feature and the system saves their registers, and remembers that.
  Value defineCpuCheck() {
    return builder_.define(
        {.name = "tirc.check_cpu", .result = kInt32, .isPortable = true}, [&](const Values&) {
          const Target& target = builder_.target();
          const auto require = [&](Value holds) {
            builder_.ifThen(~holds, [&] { builder_.leave(builder_.integer(0)); });
          };
          const auto requireBits = [&](Value word, uint32_t bits) { require(eq(word & bits, bits)); };
          std::map<std::pair<unsigned, unsigned>, std::array<uint32_t, 4>> wanted;
          for (const Feature& feature : kFeatures) {
            if (!target.has(feature.name)) continue;
            wanted[{feature.leaf, feature.subleaf}][static_cast<int>(feature.where)] |= 1U << feature.bit;
          }
          constexpr uint32_t kOsUsesXsave = 1U << 27;
          if (target.has("avx")) wanted[{1, 0}][static_cast<int>(CpuidRegister::Ecx)] |= kOsUsesXsave;
          // Every x86-64 CPU has the other leaves, and a subleaf of 7 that it lacks reads as zeros.
          if (wanted.contains({7, 0})) require(cpuid(0, 0)[0] >= 7);
          for (const auto& [leaf, masks] : wanted) {
            const Values words = cpuid(leaf.first, leaf.second);
            for (size_t i = 0; i < words.size(); ++i) requireBits(words[i], masks[i]);
          }
          if (target.has("avx")) {
            constexpr uint32_t kAvxState = 0x06;
            constexpr uint32_t kAvx512State = 0xe6;
            const Value saved = builder_.assembly("xgetbv", "={ax},={dx},{cx}", 2, {builder_.integer(0)})[0];
            requireBits(saved, target.has("avx512f") ? kAvx512State : kAvxState);
          }
          builder_.exchange(cpuIsSupported(), builder_.integer(1));
          return builder_.integer(1);
        });
  }

  Builder& builder_;
  Destination destination_;
  bool usesScratch_ = false;
  bool usesThreads_ = false;
};

}  // namespace

std::unique_ptr<Runtime> makeRuntime(Builder& builder, Destination destination) {
  return std::make_unique<LinuxRuntime>(builder, destination);
}

}  // namespace tirc::x86

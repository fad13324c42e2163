#include "tirc/compiler/run/guard.h"

#include <llvm/Support/MathExtras.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <deque>
#include <mutex>

namespace tirc {
namespace {

/// The first catches any 32-bit index, and costs only address space. The second is for when that is limited.
constexpr size_t kGuardSizes[] = {size_t{16} << 30, size_t{64} << 10};
constexpr std::byte kCanary{0xa5};

/// An array's memory, with inaccessible pages on both sides.
class GuardedMemory {
 public:
  GuardedMemory(const Array& array, GuardedEnd end)
      : bytes_(array.bytes()), openBytes_(llvm::alignTo(bytes_, getpagesize())) {
    for (const size_t guard : kGuardSizes) {
      mappedBytes_ = openBytes_ + 2 * guard;
      void* mapping =
          mmap(nullptr, mappedBytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      if (mapping == MAP_FAILED) continue;
      mapping_ = {static_cast<std::byte*>(mapping),
                  [size = mappedBytes_](std::byte* start) { munmap(start, size); }};
      open_ = mapping_.get() + guard;
      break;
    }
    if (!mapping_ || mprotect(open_, openBytes_, PROT_READ | PROT_WRITE) != 0)
      throw error("too-large", "there is not enough memory for {} bytes", bytes_);
    data_ = end == GuardedEnd::First ? open_ : open_ + (openBytes_ - bytes_);
    slack_ = end == GuardedEnd::First ? open_ + bytes_ : open_;
    std::fill_n(slack_, openBytes_ - bytes_, kCanary);
    std::memcpy(data_, array.data(), bytes_);
  }

  std::shared_ptr<std::byte> data() const { return {mapping_, data_}; }

  /// Records a fault in the guards and opens them, so that the kernel can finish. Safe in a signal handler.
  bool absorb(std::byte* address) {
    if (address < mapping_.get() || address >= mapping_.get() + mappedBytes_) return false;
    std::byte* none = nullptr;
    fault_.compare_exchange_strong(none, address);
    return mprotect(mapping_.get(), mappedBytes_, PROT_READ | PROT_WRITE) == 0;
  }

  /// Where a stray access was, in bytes from the array's start.
  std::optional<int64_t> strayAccess() const {
    if (const std::byte* fault = fault_) return fault - data_;
    const std::byte* end = slack_ + (openBytes_ - bytes_);
    const std::byte* changed =
        std::find_if<const std::byte*>(slack_, end, [](std::byte byte) { return byte != kCanary; });
    return changed == end ? std::nullopt : std::optional(changed - data_);
  }

 private:
  size_t bytes_;
  size_t openBytes_;
  size_t mappedBytes_ = 0;
  std::shared_ptr<std::byte> mapping_;
  std::byte* open_ = nullptr;
  std::byte* data_ = nullptr;
  std::byte* slack_ = nullptr;
  std::atomic<std::byte*> fault_ = nullptr;
};

/// Routes faults to the guarded memories while it lives.
class FaultTrap {
 public:
  explicit FaultTrap(std::deque<GuardedMemory>& memories) : lock_(mutex), memories_(memories) {
    active = this;
    struct sigaction action{};
    action.sa_sigaction = onFault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &previous_);
  }
  ~FaultTrap() {
    sigaction(SIGSEGV, &previous_, nullptr);
    active = nullptr;
  }

 private:
  static void onFault(int /*signal*/, siginfo_t* info, void* /*context*/) {
    FaultTrap* trap = active;
    if (trap == nullptr) return;
    for (GuardedMemory& memory : trap->memories_) {
      if (memory.absorb(static_cast<std::byte*>(info->si_addr))) return;
    }
    // The instruction runs again, and then faults into the handler that was there before.
    sigaction(SIGSEGV, &trap->previous_, nullptr);
  }

  static inline std::mutex mutex;
  static inline std::atomic<FaultTrap*> active = nullptr;

  std::lock_guard<std::mutex> lock_;
  std::deque<GuardedMemory>& memories_;
  struct sigaction previous_{};
};

}  // namespace

void runGuarded(const Function& function, const Arguments& arguments, Callback<void(const Arguments&)> run,
                GuardedEnd end) {
  std::deque<GuardedMemory> memories;
  Arguments guarded = arguments;
  for (Array& array : guarded.values) array.memory = memories.emplace_back(array, end).data();
  {
    const FaultTrap trap(memories);
    run(guarded);
  }
  for (size_t i = 0; i < memories.size(); ++i) {
    const std::optional<int64_t> offset = memories[i].strayAccess();
    if (!offset) continue;
    const Param& param = function.params[i];
    const Array& array = arguments.values[i];
    throw error("out-of-range", "the kernel reached out of range, {} of `{}`",
                *offset < 0 ? "before the start" : "past the end", param.name())
        .at(function.locate(param.buffer ? param.buffer->span : function.span),
            fmt::format("it has {} bytes, and byte {} was touched", array.bytes(), *offset))
        .help("`tirc run --target interp` shows the access");
  }
  for (size_t i = 0; i < memories.size(); ++i) {
    const Array& array = arguments.values[i];
    if (std::memcmp(array.data(), guarded.values[i].data(), array.bytes()) != 0)
      std::memcpy(array.data(), guarded.values[i].data(), array.bytes());
  }
}

}  // namespace tirc

#include "tirc/compiler/run/bench.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace tirc {
namespace {

constexpr double kWarmUpShare = 0.2;
/// Calls are timed in batches at least this long, so that reading the clock does not count.
constexpr double kBatchSeconds = 100e-6;
constexpr size_t kMinSamples = 5;
constexpr double kTurnSeconds = 2e-3;

/// NumPy asks for huge pages from this size on, so callers' arrays usually have them.
constexpr int64_t kHugeArrayBytes = int64_t{4} << 20;
constexpr int64_t kHugePageBytes = int64_t{2} << 20;

Array placedForTiming(const Array& array) {
  const int64_t bytes = array.bytes();
  if (bytes < kHugeArrayBytes) return array;
  const std::shared_ptr<std::byte> block = allocateZeros(bytes + kHugePageBytes);
  std::byte* start = block.get() + (-reinterpret_cast<uintptr_t>(block.get()) % kHugePageBytes);
  madvise(start, bytes, MADV_HUGEPAGE);
  std::memcpy(start, array.data(), bytes);
  return {array.type, array.shape, array.strides, array.offset, {block, start}};
}

Arguments placedForTiming(Arguments arguments) {
  for (Array& array : arguments.values) array = placedForTiming(array);
  return arguments;
}

/// Times a native kernel in batches of calls.
class Timer {
 public:
  /// `placed` are the arguments before packing, and have been placed for timing.
  Timer(const Executable& executable, const Arguments& placed)
      : entry_(executable.kernel()->entry()), arguments_(executable.pack(placed)) {
    for (const Packing& packing : executable.split().packings)
      arguments_.values[packing.replaced] = placedForTiming(arguments_.values[packing.replaced]);
    slots_ = slotsOf(arguments_);
  }

  int64_t batch() const { return batch_; }

  /// Also finds the size of a batch.
  void warmUp(double seconds) {
    const Stopwatch watch;
    do {
      if (sample() * static_cast<double>(batch_) < kBatchSeconds * 1e6) batch_ *= 2;
    } while (watch.seconds() < seconds);
  }

  /// The microseconds of one call in a batch.
  double sample() {
    const Stopwatch watch;
    for (int64_t call = 0; call < batch_; ++call) {
      if (const int status = entry_(slots_.data())) checkStatus(status);
    }
    return watch.seconds() * 1e6 / static_cast<double>(batch_);
  }

  /// The quickest batch of a turn, whose first finds the caches as the other kernel left them.
  double takeTurn() {
    const Stopwatch watch;
    double least = sample();
    while (watch.seconds() < kTurnSeconds) least = std::min(least, sample());
    return least;
  }

 private:
  Kernel::Entry entry_;
  Arguments arguments_;
  std::vector<void*> slots_;
  int64_t batch_ = 1;
};

}  // namespace

Race race(const Executable& first, const Executable& second, const Arguments& arguments,
          Callback<bool(const Race&)> isEnough) {
  const Arguments placed = placedForTiming(arguments);
  std::array timers{Timer(first, placed), Timer(second, placed)};
  for (Timer& timer : timers) timer.warmUp(kTurnSeconds);
  Race turns;
  do {
    const bool firstLeads = turns.first.size() % 2 == 0;
    if (firstLeads) turns.first.push_back(timers[0].takeTurn());
    turns.second.push_back(timers[1].takeTurn());
    if (!firstLeads) turns.first.push_back(timers[0].takeTurn());
  } while (!isEnough(turns));
  return turns;
}

Timing measure(const Executable& executable, const Arguments& arguments, double seconds) {
  const Kernel* kernel = executable.kernel();
  TIRC_CHECK(kernel != nullptr);
  if (kernel->entry() == nullptr) return {.packets = kernel->countPackets(executable.pack(arguments))};
  Timer timer(executable, placedForTiming(arguments));
  timer.warmUp(seconds * kWarmUpShare);

  std::vector<double> samples;
  for (const Stopwatch total;
       total.seconds() < seconds * (samples.size() < kMinSamples ? kMinSamples : 1) || samples.empty();) {
    samples.push_back(timer.sample());
  }
  std::sort(samples.begin(), samples.end());
  const size_t count = samples.size();
  const double median = (samples[(count - 1) / 2] + samples[count / 2]) / 2;
  return {median, samples[0], (samples[count * 3 / 4] - samples[count / 4]) / median,
          std::ssize(samples) * timer.batch()};
}

}  // namespace tirc

#include "tirc/compiler/run/bench.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace tirc {
namespace {

constexpr double kWarmUpShare = 0.2;
/// Calls are timed in batches at least this long, so that reading the clock does not count.
constexpr double kBatchSeconds = 100e-6;
constexpr size_t kMinSamples = 5;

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

}  // namespace

Timing measure(const Executable& executable, const Arguments& arguments, double seconds) {
  const Kernel* kernel = executable.kernel();
  TIRC_CHECK(kernel != nullptr);
  Arguments packed = executable.pack(arguments);
  const Kernel::Entry entry = kernel->entry();
  if (entry == nullptr) return {.packets = kernel->countPackets(packed)};

  for (Array& array : packed.values) array = placedForTiming(array);
  std::vector<void*> slots = slotsOf(packed);
  const auto timeBatch = [&](int64_t calls) {
    const Stopwatch watch;
    for (int64_t call = 0; call < calls; ++call) {
      if (const int status = entry(slots.data())) checkStatus(status);
    }
    return watch.seconds();
  };
  int64_t batch = 1;
  const Stopwatch warmUp;
  do {
    if (timeBatch(batch) < kBatchSeconds) batch *= 2;
  } while (warmUp.seconds() < seconds * kWarmUpShare);

  std::vector<double> samples;
  for (const Stopwatch total;
       total.seconds() < seconds * (samples.size() < kMinSamples ? kMinSamples : 1) || samples.empty();) {
    samples.push_back(timeBatch(batch) * 1e6 / static_cast<double>(batch));
  }
  std::sort(samples.begin(), samples.end());
  const size_t count = samples.size();
  const double median = (samples[(count - 1) / 2] + samples[count / 2]) / 2;
  return {median, samples[0], (samples[count * 3 / 4] - samples[count / 4]) / median,
          std::ssize(samples) * batch};
}

}  // namespace tirc

#pragma once

#include <chrono>
#include <optional>

#include "tirc/compiler/run/executable.h"

namespace tirc {

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// The cost of one call, with warm caches and constant operands already packed.
struct Timing {
  double medianMicroseconds = 0;
  double leastMicroseconds = 0;
  /// The interquartile range as a fraction of the median.
  double spread = 0;
  int64_t calls = 0;
  /// On an emulated target this is all that is measured.
  std::optional<int64_t> packets;
};

/// Calls the kernel for about `seconds`, after a warm-up.
Timing measure(const Executable& executable, const Arguments& arguments, double seconds = 0.5);

/// The microseconds of a call in each of the turns that two kernels took.
struct Race {
  std::vector<double> first;
  std::vector<double> second;
};

/// Times two native kernels by turns on the same arrays, so that both meet the same disturbances.
Race race(const Executable& first, const Executable& second, const Arguments& arguments,
          Callback<bool(const Race&)> isEnough);

}  // namespace tirc

#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace tirc::property {

/// Uses the engine's bits alone, since the standard distributions differ between libraries.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  /// Both ends included.
  int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  bool percent(int chance) { return between(1, 100) <= chance; }

  template <class T>
  const T& pick(const std::vector<T>& items) {
    return items[engine_() % items.size()];
  }
  template <class T>
  T oneOf(std::initializer_list<T> items) {
    return items.begin()[engine_() % items.size()];
  }
  template <class T>
  void shuffle(std::vector<T>& items) {
    for (size_t count = items.size(); count > 1; --count)
      std::swap(items[count - 1], items[engine_() % count]);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tirc::property

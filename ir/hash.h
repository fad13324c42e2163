#pragma once

#include <cstddef>
#include <cstdint>

namespace tirc {

constexpr size_t mixHash(size_t seed, uint64_t value) {
  uint64_t mixed = (seed ^ value) * 0x9E3779B97F4A7C15ULL;
  return mixed ^ (mixed >> 29);
}

}  // namespace tirc

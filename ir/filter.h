#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace tirc {

/// A set of ids or names as a Bloom filter of one word: it may claim a key that it lacks, but never denies
/// one that it has. Which keys it confuses differs between runs, so a filter may only spare work.
class Filter {
 public:
  Filter() = default;
  explicit Filter(uint64_t id) {
    const uint64_t mixed = id * 0x9E3779B97F4A7C15ULL;
    bits_ = uint64_t{1} << (mixed >> 58) | uint64_t{1} << (mixed >> 52 & 63);
  }
  explicit Filter(std::string_view name) : Filter(std::hash<std::string_view>()(name)) {}

  bool mayHold(Filter key) const { return (bits_ & key.bits_) == key.bits_; }
  void add(Filter other) { bits_ |= other.bits_; }

 private:
  uint64_t bits_ = 0;
};

}  // namespace tirc

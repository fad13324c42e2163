#include "tirc/ir/dtype.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "llvm/ADT/StringRef.h"

namespace tirc {
namespace {

constexpr std::pair<std::string_view, DType> kScalarNames[] = {
    {"float32", kFloat32}, {"int32", kInt32},       {"int64", kInt64},     {"bool", kBool},
    {"int8", kInt8},       {"int16", kInt16},       {"uint8", kUInt8},     {"uint16", kUInt16},
    {"uint32", kUInt32},   {"uint64", kUInt64},     {"float16", kFloat16}, {"float64", kFloat64},
    {"handle", kHandle},   {"bfloat16", kBFloat16}, {"void", kVoid},       {"uint1", kBool},
    {"int", kInt32},       {"uint", kUInt32},       {"float", kFloat32},   {"", kVoid},
};

constexpr int kMostLanes = 32767;

/// Rounds to a binary format with `precision` significant bits and normal exponents within `maxExponent`.
double roundToFormat(double value, int precision, int maxExponent) {
  if (!std::isfinite(value) || value == 0) return value;
  int lastBit = std::max(std::ilogb(value), 1 - maxExponent) - (precision - 1);
  double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -lastBit)), lastBit);
  if (std::abs(rounded) < std::ldexp(1.0, maxExponent + 1)) return rounded;
  return std::copysign(std::numeric_limits<double>::infinity(), value);
}

}  // namespace

std::string DType::name() const {
  for (const auto& [spelling, type] : kScalarNames) {
    if (type == element()) return isVector() ? fmt::format("{}x{}", spelling, lanes) : std::string(spelling);
  }
  return fmt::format("<{} bits x {}>", bits, lanes);
}

std::optional<DType> DType::parse(std::string_view name) {
  size_t cross = name.find('x');
  int lanes = 1;
  if (cross != std::string_view::npos &&
      (cross == 0 || llvm::StringRef(name.substr(cross + 1)).getAsInteger(10, lanes) || lanes < 1 ||
       lanes > kMostLanes)) {
    return std::nullopt;
  }
  for (const auto& [spelling, type] : kScalarNames) {
    if (spelling == name.substr(0, cross)) return type.withLanes(lanes);
  }
  return std::nullopt;
}

int64_t wrapToType(int64_t value, DType type) {
  if (type.bits >= 64 || type.bits == 0) return value;
  int unused = 64 - type.bits;
  uint64_t raised = static_cast<uint64_t>(value) << unused;
  return type.isSigned() ? static_cast<int64_t>(raised) >> unused : static_cast<int64_t>(raised >> unused);
}

double roundToType(double value, DType type) {
  if (type.code == TypeCode::BFloat) return roundToFormat(value, 8, 127);
  if (type.bits == 16) return roundToFormat(value, 11, 15);
  return type.bits == 32 ? roundToFormat(value, 24, 127) : value;
}

}  // namespace tirc

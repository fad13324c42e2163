#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tirc {

enum class TypeCode : uint8_t { Void, Bool, Int, UInt, Float, BFloat, Handle };

/// A scalar or fixed-length vector type. A bool has one bit as a value and one byte in memory.
struct DType {
  TypeCode code = TypeCode::Void;
  uint8_t bits = 0;
  int32_t lanes = 1;

  constexpr bool isVoid() const { return code == TypeCode::Void; }
  constexpr bool isBool() const { return code == TypeCode::Bool; }
  constexpr bool isSigned() const { return code == TypeCode::Int; }
  constexpr bool isUnsigned() const { return code == TypeCode::UInt; }
  constexpr bool isInteger() const { return isSigned() || isUnsigned(); }
  /// True for bfloat16 too.
  constexpr bool isFloat() const { return code == TypeCode::Float || code == TypeCode::BFloat; }
  constexpr bool isHandle() const { return code == TypeCode::Handle; }
  constexpr bool isVector() const { return lanes > 1; }

  constexpr DType element() const { return {code, bits, 1}; }
  constexpr DType withLanes(int count) const { return {code, bits, count}; }
  constexpr DType withBits(int count) const { return {code, static_cast<uint8_t>(count), lanes}; }
  /// Size in memory, all lanes together.
  constexpr int64_t bytes() const { return int64_t{(bits + 7) / 8} * lanes; }

  /// TVM's spelling, such as "float32x4".
  std::string name() const;
  static std::optional<DType> parse(std::string_view name);

  friend constexpr bool operator==(DType, DType) = default;
};

inline constexpr DType kVoid{};
inline constexpr DType kBool{TypeCode::Bool, 1};
inline constexpr DType kInt8{TypeCode::Int, 8};
inline constexpr DType kInt16{TypeCode::Int, 16};
inline constexpr DType kInt32{TypeCode::Int, 32};
inline constexpr DType kInt64{TypeCode::Int, 64};
inline constexpr DType kUInt8{TypeCode::UInt, 8};
inline constexpr DType kUInt16{TypeCode::UInt, 16};
inline constexpr DType kUInt32{TypeCode::UInt, 32};
inline constexpr DType kUInt64{TypeCode::UInt, 64};
inline constexpr DType kFloat16{TypeCode::Float, 16};
inline constexpr DType kFloat32{TypeCode::Float, 32};
inline constexpr DType kFloat64{TypeCode::Float, 64};
inline constexpr DType kBFloat16{TypeCode::BFloat, 16};
inline constexpr DType kHandle{TypeCode::Handle, 64};

/// Wraps `value` into an integer or bool type. A uint64 keeps its bit pattern.
int64_t wrapToType(int64_t value, DType type);
/// Rounds `value` to the nearest value of a float type, ties to even.
double roundToType(double value, DType type);

}  // namespace tirc

#include "tirc/ir/interpreter/array.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "tirc/ir/diagnostic.h"
#include "tirc/ir/interpreter/arithmetic.h"

namespace tirc {
namespace {

constexpr int kDoubleFraction = 52;
constexpr int64_t kMaxArrayBytes = int64_t{1} << 40;

template <class T>
T readAs(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

// These two move a NaN's payload by hand, because a conversion in hardware would set its quiet bit.
double decodeFloat(uint64_t bits, DType type) {
  const FloatFormat format = formatOf(type);
  const int fractionBits = format.precision - 1;
  const uint64_t fraction = bits & ((uint64_t{1} << fractionBits) - 1);
  const int exponent = static_cast<int>(bits >> fractionBits) & (2 * format.maxExponent + 1);
  const uint64_t sign = bits >> (type.bits - 1) << 63;
  if (exponent == 0) {
    return static_cast<double>(fraction) * (sign != 0 ? -format.smallest : format.smallest);
  }
  const uint64_t wideExponent =
      exponent > 2 * format.maxExponent ? 2047 : exponent - format.maxExponent + 1023;
  return std::bit_cast<double>(sign | wideExponent << kDoubleFraction |
                               fraction << (kDoubleFraction - fractionBits));
}

uint64_t encodeFloat(double value, DType type) {
  const FloatFormat format = formatOf(type);
  const int fractionBits = format.precision - 1;
  const auto wide = std::bit_cast<uint64_t>(value);
  const uint64_t sign = wide >> 63 << (type.bits - 1);
  const int wideExponent = static_cast<int>(wide >> kDoubleFraction) & 2047;
  const int exponent =
      std::isfinite(value) ? wideExponent - 1023 + format.maxExponent : 2 * format.maxExponent + 1;
  if (exponent <= 0) return sign | static_cast<uint64_t>(std::fabs(value) / format.smallest);
  uint64_t fraction = (wide & ((uint64_t{1} << kDoubleFraction) - 1)) >> (kDoubleFraction - fractionBits);
  if (std::isnan(value) && fraction == 0) fraction = uint64_t{1} << (fractionBits - 1);
  return sign | static_cast<uint64_t>(exponent) << fractionBits | fraction;
}

Error tooLarge(const Array& array) {
  return error("too-large", "an array of {} with shape {} does not fit in memory", array.type.name(),
               shapeText(array.shape));
}

}  // namespace

Number readNumber(DType type, const std::byte* address) {
  if (type == kFloat32) {
    const auto value = readAs<float>(address);
    if (!std::isnan(value)) return {.real = value};
  }
  uint64_t bits = 0;
  switch (type.bytes()) {
    case 1: bits = readAs<uint8_t>(address); break;
    case 2: bits = readAs<uint16_t>(address); break;
    case 4: bits = readAs<uint32_t>(address); break;
    default: return {readAs<int64_t>(address)};
  }
  if (type.isFloat()) return {.real = decodeFloat(bits, type)};
  return {type.isBool() ? int64_t{bits != 0} : wrap(bits, type)};
}

void writeNumber(DType type, std::byte* address, Number number) {
  auto bits = std::bit_cast<uint64_t>(number);
  if (type == kFloat32 && !std::isnan(number.real)) {
    bits = std::bit_cast<uint32_t>(static_cast<float>(number.real));
  } else if (type.isFloat() && type.bits < 64) {
    bits = encodeFloat(number.real, type);
  }
  static_assert(std::endian::native == std::endian::little);
  switch (type.bytes()) {
    case 1: std::memcpy(address, &bits, 1); break;
    case 2: std::memcpy(address, &bits, 2); break;
    case 4: std::memcpy(address, &bits, 4); break;
    default: std::memcpy(address, &bits, 8);
  }
}

std::string toText(DType type, Number number) {
  if (type.isBool()) return number.integer != 0 ? "True" : "False";
  if (type.isUnsigned()) return std::to_string(static_cast<uint64_t>(number.integer));
  if (!type.isFloat()) return std::to_string(number.integer);
  return type.bits == 64 ? fmt::to_string(number.real) : fmt::to_string(static_cast<float>(number.real));
}

std::string shapeText(const std::vector<int64_t>& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

std::vector<int64_t> denseStrides(const std::vector<int64_t>& shape) {
  std::vector<int64_t> strides(shape.size());
  uint64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<int64_t>(stride);
    stride *= shape[axis];
  }
  return strides;
}

std::shared_ptr<std::byte> allocateZeros(int64_t bytes) {
  constexpr size_t kAlignment = 128;
  size_t room = bytes + kAlignment;
  const std::shared_ptr<void> block(std::calloc(room, 1), std::free);
  void* start = block.get();
  if (start == nullptr) throw error("too-large", "there is not enough memory for {} bytes", bytes);
  return {block, static_cast<std::byte*>(std::align(kAlignment, bytes, start, room))};
}

Array Array::zeros(DType type, std::vector<int64_t> shape) {
  return borrow(type, std::move(shape), nullptr).blank();
}

Array Array::scalar(DType type, Number value) {
  Array array = zeros(type, {});
  for (int lane = 0; lane < type.lanes; ++lane) array.set(lane, value);
  return array;
}

Array Array::borrow(DType type, std::vector<int64_t> shape, void* data) {
  std::vector<int64_t> strides = denseStrides(shape);
  return {type,
          std::move(shape),
          std::move(strides),
          0,
          {std::shared_ptr<void>(), static_cast<std::byte*>(data)}};
}

int64_t Array::elements() const {
  double estimate = 1;
  uint64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent <= 0) return 0;
    estimate *= static_cast<double>(extent);
    count *= extent;
  }
  if (estimate > kMaxArrayBytes) throw tooLarge(*this);
  return static_cast<int64_t>(count);
}

int64_t Array::bytes() const {
  if (elements() == 0) return 0;
  // Doubles are exact up to the limit, and cannot overflow beyond it.
  double count = static_cast<double>(offset) + 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    count += static_cast<double>(shape[axis] - 1) * static_cast<double>(strides[axis]);
  }
  const double total = count * static_cast<double>(type.bytes());
  if (total > kMaxArrayBytes) throw tooLarge(*this);
  return static_cast<int64_t>(total);
}

bool Array::isDense() const {
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] > 1 && strides[axis] != stride) return false;
    stride *= shape[axis];
  }
  return true;
}

std::byte* Array::address(int64_t position) const {
  const int64_t laneBytes = type.element().bytes();
  if (isDense()) return data() + offset * type.bytes() + position * laneBytes;
  int64_t element = offset;
  int64_t rest = position / type.lanes;
  for (size_t axis = shape.size(); axis-- > 0;) {
    element += rest % shape[axis] * strides[axis];
    rest /= shape[axis];
  }
  return data() + element * type.bytes() + position % type.lanes * laneBytes;
}

std::vector<int64_t> Array::indicesOf(int64_t position) const {
  std::vector<int64_t> indices(shape.size());
  int64_t rest = position / type.lanes;
  for (size_t axis = shape.size(); axis-- > 0;) {
    indices[axis] = rest % shape[axis];
    rest /= shape[axis];
  }
  return indices;
}

Array Array::blank() const { return {type, shape, strides, offset, allocateZeros(bytes())}; }

Array Array::clone() const {
  Array copy = blank();
  std::memcpy(copy.data(), data(), bytes());
  return copy;
}

void Array::copyFrom(const Array& source) const {
  TIRC_CHECK(type == source.type && shape == source.shape);
  const int64_t count = positions();
  if (count > 0 && isDense() && source.isDense()) {
    std::memcpy(address(0), source.address(0), elements() * type.bytes());
    return;
  }
  for (int64_t position = 0; position < count; position += type.lanes) {
    std::memcpy(address(position), source.address(position), type.bytes());
  }
}

}  // namespace tirc

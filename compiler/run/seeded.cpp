#include "tirc/compiler/run/seeded.h"

#include <cmath>
#include <random>

#include "tirc/compiler/parameters.h"

namespace tirc {
namespace {

/// Wide signed integers are usually quantities, which a kernel may count up to or convert. Narrow and
/// unsigned ones are usually packed or quantised data, whose every bit matters.
constexpr int64_t kQuantityLimit = 1000;

double seededFloat(uint64_t bits, FloatValues values) {
  const double magnitude =
      values == FloatValues::Units ? 1 : 0.25 + 1.75 * static_cast<double>(bits >> 11) * 0x1p-53;
  return values != FloatValues::Positive && (bits & 1) != 0 ? -magnitude : magnitude;
}

int64_t seededInteger(uint64_t bits, DType type, int64_t limit) {
  if (type.isBool()) return static_cast<int64_t>(bits & 1);
  if (limit > 0)
    return static_cast<int64_t>(bits % limit &
                                (~uint64_t{0} >> (64 - type.bits + (type.isSigned() ? 1 : 0))));
  if (type.isSigned() && type.bits >= 32)
    return static_cast<int64_t>(bits % (2 * kQuantityLimit + 1)) - kQuantityLimit;
  return wrapToType(static_cast<int64_t>(bits), type);
}

}  // namespace

void fillSeeded(const Array& array, const Seeding& seeding, int64_t limit) {
  std::mt19937_64 random(seeding.seed);
  const DType type = array.type.element();
  // The gaps of a strided array are filled too, so that reading one shows.
  for (int64_t at = 0, end = array.bytes(); at < end; at += type.bytes()) {
    const Number value = type.isFloat()
                             ? Number{.real = roundToType(seededFloat(random(), seeding.floats), type)}
                             : Number{seededInteger(random(), type, limit)};
    writeNumber(type, array.data() + at, value);
  }
}

Arguments seededArguments(const Function& function, ArgumentBinder binder, const Seeding& seeding) {
  Arguments arguments = binder.bindBlank();
  const SizeValues sizes = sizeValuesOf(function, arguments);
  const std::vector<ParameterUse> uses = parameterUses(function);
  std::mt19937_64 seeds(seeding.seed);
  for (size_t i = 0; i < uses.size(); ++i) {
    const uint64_t seed = seeds();
    if (binder.isSet(i)) continue;
    int64_t limit = uses[i].indexes.empty() ? 0 : INT64_MAX;
    for (const Expr& extent : uses[i].indexes)
      limit =
          std::min(limit, std::max<int64_t>(1, evaluateSize(extent, sizes).value_or(1) >> seeding.narrowing));
    fillSeeded(arguments.values[i], {seed, seeding.floats}, limit);
  }
  return arguments;
}

}  // namespace tirc

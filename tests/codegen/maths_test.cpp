// Set TIRC_MATHS_SAMPLES for a longer run, which also prints each function's worst error.

#include <bit>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <random>

#include "lanewise.h"
#include "support/catch.h"

namespace tirc {
namespace {

using Real = long double;

struct Reference {
  Op op;
  Real (*evaluate)(Real, Real);
};

#define TIRC_REFERENCE(op, value) \
  {Op::op, []([[maybe_unused]] Real x, [[maybe_unused]] Real y) { return value; }}
const Reference kReferences[] = {
    TIRC_REFERENCE(Floor, floorl(x)),    TIRC_REFERENCE(Ceil, ceill(x)),
    TIRC_REFERENCE(Trunc, truncl(x)),    TIRC_REFERENCE(Round, nearbyintl(x)),
    TIRC_REFERENCE(Sqrt, sqrtl(x)),      TIRC_REFERENCE(Rsqrt, 1 / sqrtl(x)),
    TIRC_REFERENCE(Exp, expl(x)),        TIRC_REFERENCE(Exp2, exp2l(x)),
    TIRC_REFERENCE(Exp10, powl(10, x)),  TIRC_REFERENCE(Log, logl(x)),
    TIRC_REFERENCE(Log2, log2l(x)),      TIRC_REFERENCE(Log10, log10l(x)),
    TIRC_REFERENCE(Log1p, log1pl(x)),    TIRC_REFERENCE(Pow, powl(x, y)),
    TIRC_REFERENCE(Erf, erfl(x)),        TIRC_REFERENCE(Sigmoid, 1 / (1 + expl(-x))),
    TIRC_REFERENCE(Sin, sinl(x)),        TIRC_REFERENCE(Cos, cosl(x)),
    TIRC_REFERENCE(Tan, tanl(x)),        TIRC_REFERENCE(Asin, asinl(x)),
    TIRC_REFERENCE(Acos, acosl(x)),      TIRC_REFERENCE(Atan, atanl(x)),
    TIRC_REFERENCE(Atan2, atan2l(x, y)), TIRC_REFERENCE(Sinh, sinhl(x)),
    TIRC_REFERENCE(Cosh, coshl(x)),      TIRC_REFERENCE(Tanh, tanhl(x)),
    TIRC_REFERENCE(Asinh, asinhl(x)),    TIRC_REFERENCE(Acosh, acoshl(x)),
    TIRC_REFERENCE(Atanh, atanhl(x)),    TIRC_REFERENCE(Hypot, hypotl(x, y)),
    TIRC_REFERENCE(Fmod, fmodl(x, y)),   TIRC_REFERENCE(CopySign, copysignl(x, y)),
};

/// Every pair of special values, then numbers of every magnitude and numbers where the functions are hardest.
template <class T>
void fillInputs(const Array& xs, const Array& ys) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> special{Limits::quiet_NaN()};
  for (const T value : {T(0), T(0.5), T(1), T(2), T(3), T(2.5), T(1000), Limits::denorm_min(), Limits::min(),
                        Limits::max(), Limits::infinity()}) {
    special.insert(special.end(), {value, -value});
  }
  std::mt19937_64 random(1);
  const auto uniform = [&](double limit) { return std::uniform_real_distribution(-limit, limit)(random); };
  const double logOfMax = std::log(Limits::max());
  const auto sample = [&]() -> double {
    switch (random() % 8) {
      case 0: return std::ldexp(uniform(1), uniform(Limits::max_exponent + Limits::digits));
      case 1: return std::ldexp(uniform(1), uniform(30));
      case 2: return uniform(logOfMax * 1.5);
      case 3: return uniform(1);
      case 4: return 1 + std::ldexp(uniform(1), -static_cast<int>(random() % Limits::digits));
      case 5: return std::round(std::ldexp(uniform(1), random() % 24)) * (std::numbers::pi / 2);
      case 6: return uniform(20);
      default: return uniform(4);
    }
  };
  for (size_t i = 0; i < xs.elements(); ++i) {
    const bool isSpecial = i < special.size() * special.size();
    const T x = isSpecial ? special[i % special.size()] : sample();
    const T y = isSpecial ? special[i / special.size()]
                : i % 2   ? sample()
                          : uniform(logOfMax) / std::log(std::abs(x));
    xs.set(i, {.real = x});
    ys.set(i, {.real = y});
  }
}

template <class T>
double errorInUlps(double got, Real wanted, bool isExact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(got) || std::isnan(wanted)) return std::isnan(got) && std::isnan(wanted) ? 0 : INFINITY;
  if (std::signbit(got) != std::signbit(wanted)) return INFINITY;
  if (isExact || std::isinf(wanted) || wanted == 0) return got == static_cast<T>(wanted) ? 0 : INFINITY;
  const auto finite = [](Real x) { return std::min(std::abs(x), std::ldexp(Real{1}, Limits::max_exponent)); };
  const int exponent = std::clamp(std::ilogb(wanted) + 1, Limits::min_exponent, Limits::max_exponent);
  return std::ldexp(std::abs(finite(got) - finite(wanted)), Limits::digits - exponent);
}

template <class T>
void checkAccuracy(DType type) {
  const char* requested = std::getenv("TIRC_MATHS_SAMPLES");
  const int count = requested ? std::bit_ceil(std::stoul(requested)) : 4096;
  const Arguments arguments{
      {Array::zeros(type, {count}), Array::zeros(type, {count}), Array::zeros(type, {count})}};
  const std::vector<Array>& arrays = arguments.values;
  fillInputs<T>(arrays[0], arrays[1]);
  std::vector<Configuration> where = configurations(1);
  if (type == kFloat32) where.push_back({Target::parse("hexagon-v66"), 32});
  for (const Reference& reference : kReferences) {
    const Op op = reference.op;
    const int arity = opInfo(op).arity;
    std::vector<Real> wanted;
    for (int i = 0; i < count; ++i)
      wanted.push_back(reference.evaluate(arrays[0].get(i).real, arrays[1].get(i).real));
    for (const auto& [target, lanes] : where) {
      const Function function = lanewise({type, type}, count, lanes, [&](const std::vector<Expr>& x) {
        return std::vector{call(op, x[0].type(), {x.begin(), x.begin() + arity})};
      });
      Kernel::compile(function, target)->run(arguments);
      std::pair<double, int> worst;
      for (int i = 0; i < count; ++i) {
        const bool isLimit = arity == 1 && std::isinf(arrays[0].get(i).real);
        const bool isExact = op <= Op::Round || op >= Op::Fmod || isLimit;
        worst = std::max(worst, {errorInUlps<T>(arrays[2].get(i).real, wanted[i], isExact), i});
      }
      const auto [ulps, at] = worst;
      const std::string report = fmt::format(
          "{} {} on {}: {:.2f} ULP at ({}, {}), giving {}", opInfo(op).name, type.withLanes(lanes).name(),
          target.name, ulps, arrays[0].get(at).real, arrays[1].get(at).real, arrays[2].get(at).real);
      if (requested) fmt::print("{}\n", report);
      INFO(report);
      CHECK(ulps <= 4);
    }
  }
}

TEST_CASE("float32 maths is within 4 ULP, with the right special values") { checkAccuracy<float>(kFloat32); }
TEST_CASE("float64 maths is within 4 ULP, with the right special values") { checkAccuracy<double>(kFloat64); }

}  // namespace
}  // namespace tirc

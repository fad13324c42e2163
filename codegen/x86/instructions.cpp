#include <algorithm>
#include <bit>

#include "tirc/codegen/builder/lanes.h"
#include "tirc/codegen/x86/backend.h"

namespace tirc::x86 {
namespace {

using Values = Builder::Values;

class X86Instructions : public Instructions {
 public:
  explicit X86Instructions(Builder& builder)
      : builder_(builder),
        target_(builder.target()),
        hasAvx512_(target_.machine.vectorBytes == 64),
        hasVnni_(target_.has("avx512vnni") || target_.has("avxvnni")) {}

  Value select(const Expr& expr, Callback<Value(const Expr&)> emit) const override {
    return hasAvx512_ ? lookUpInTable(expr, emit) : Value();
  }

  Value dot(Value sum, Value a, Value b) const override {
    const int terms = a.lanes() / sum.lanes();
    const auto fitsInt16 = [](Value x) { return x.type.bits == 8 || x.type.element() == kInt16; };
    const int widest = hasAvx512_ ? 16 : target_.has("avx2") ? 8 : 4;
    const int lanes = std::clamp<int>(std::bit_ceil<unsigned>(sum.lanes()), 4, widest);
    if (terms == 4 && a.type.bits == 8 && b.type.bits == 8) {
      return inPieces({sum, a, b}, lanes, [&](const Values& x) { return dotOfBytes(x[0], x[1], x[2]); });
    }
    if (terms != 2 || !fitsInt16(a) || !fitsInt16(b)) return {};
    return inPieces({sum, convert(kInt16, a), convert(kInt16, b)}, lanes,
                    [&](const Values& x) { return dotOfWords(x[0], x[1], x[2]); });
  }

  Value anyLane(Value mask) const override {
    return builder_.intrinsic("llvm.vector.reduce.or", kBool, {mask});
  }

  Value roundToWhole(Op op, Value x) const override {
    if (!target_.has("sse4.1")) return {};
    const std::string_view name = op == Op::Round ? "roundeven" : opInfo(op).name;
    return builder_.intrinsic(fmt::format("llvm.{}", name), x.type, {x});
  }

  std::optional<SplitFloat> splitFloat(Value x) const override {
    if (!scales(x.type)) return std::nullopt;
    // The interval [0.75, 1.5), and NaN for a negative operand.
    constexpr int kMantissaControl = 0b1011;
    const Value mantissa = unmasked("getmant", {x}, builder_.integer(kMantissaControl));
    const Value exponent = unmasked("getexp", {x});
    return SplitFloat{mantissa, tirc::select(mantissa < 1, exponent + 1, exponent)};
  }

  Value scale(Value x, Value n) const override { return unmasked("scalef", {x, n}); }
  bool scales(DType type) const override { return hasAvx512_ && type.isVector(); }

  bool convertsHalf(DType /*type*/) const override { return target_.has("f16c"); }

  bool computesHalf(Op op, DType /*type*/) const override {
    return target_.has("avx512fp16") && ((op >= Op::Add && op <= Op::Div) || isComparison(op));
  }

  bool fuses(DType /*type*/) const override { return target_.machine.hasFma; }
  bool masksLoads(DType type) const override { return hasAvx512_ || (target_.has("avx") && type.bits >= 32); }
  bool gathers(DType type) const override { return hasAvx512_ && type.bits >= 32 && type.lanes >= 4; }

  int permutedRegisters(DType element) const override {
    return element.bits != 32 ? 0 : hasAvx512_ ? 2 : target_.has("avx2") ? 1 : 0;
  }

  Value permute(Value table, Value positions) const override {
    const DType type = table.type.withLanes(positions.lanes());
    if (!hasAvx512_) return builder_.intrinsic("llvm.x86.avx2.permd", type, {table, positions});
    return builder_.intrinsic("llvm.x86.avx512.vpermi2var.d.512", type,
                              {slice(table, 0, type.lanes), positions, slice(table, type.lanes, type.lanes)});
  }

 private:
  /// An AVX-512 instruction on floats, with every lane on and the current rounding.
  Value unmasked(std::string_view name, const Values& operands, Value immediate = {}) const {
    const DType type = operands[0].type;
    const int bits = std::clamp<int>(std::bit_ceil<uint64_t>(type.bytes()) * 8, 128, 512);
    const std::string full =
        fmt::format("llvm.x86.avx512.mask.{}.{}.{}", name, type.bits == 32 ? "ps" : "pd", bits);
    return inPieces(operands, bits / type.bits, [&](Values arguments) {
      constexpr int kCurrentRounding = 4;
      const Value first = arguments[0];
      if (immediate) arguments.push_back(immediate);
      arguments.push_back(first.like(0));
      arguments.push_back(builder_.constant(first.lanes() > 8 ? kInt16 : kInt8, -1));
      if (bits == 512) arguments.push_back(builder_.integer(kCurrentRounding));
      return builder_.intrinsic(full, first.type, arguments);
    });
  }

  Value vnni(std::string_view name, Value sum, Value a, Value b) const {
    return builder_.intrinsic(fmt::format("llvm.x86.avx512.{}.{}", name, sum.lanes() * 32), sum.type,
                              {sum, a, b});
  }

  Value dotOfWords(Value sum, Value a, Value b) const {
    if (hasVnni_) return vnni("vpdpwssd", sum, a, b);
    const char* name = sum.lanes() == 16  ? "llvm.x86.avx512.pmaddw.d.512"
                       : sum.lanes() == 8 ? "llvm.x86.avx2.pmadd.wd"
                                          : "llvm.x86.sse2.pmadd.wd";
    return sum + builder_.intrinsic(name, sum.type, {a, b});
  }

  Value dotOfBytes(Value sum, Value a, Value b) const {
    if (!hasVnni_) {
      // pmaddubsw would saturate, so even and odd bytes are widened where they lie.
      const auto words = [](Value x) { return reinterpret(x.type.withBits(16), x); };
      const auto even = [&](Value x) { return x.type.isSigned() ? words(x) << 8 >> 8 : words(x) & 0xff; };
      const Value evenA = even(a);
      const Value partial = dotOfWords(sum, evenA, even(b));
      const Value oddA = words(a) >> 8;
      return dotOfWords(partial, oddA, words(b) >> 8);
    }
    if (a.type.isSigned() != b.type.isSigned()) {
      return a.type.isSigned() ? vnni("vpdpbusd", sum, b, a) : vnni("vpdpbusd", sum, a, b);
    }
    // Flipping the top bit changes a byte's signedness and moves it by 128. What that adds to the sum depends
    // on the other operand alone, so a register tile shares it.
    const auto unsignedBySigned = [&](Value start, Value flipped) {
      return a.type.isSigned() ? vnni("vpdpbusd", start, flipped, b) : vnni("vpdpbusd", start, b, flipped);
    };
    const Value excess = unsignedBySigned(sum.like(0), a.like(0x80));
    return unsignedBySigned(sum, a ^ 0x80) - excess;
  }

  Builder& builder_;
  const Target& target_;
  bool hasAvx512_;
  bool hasVnni_;
};

}  // namespace

std::unique_ptr<Instructions> makeInstructions(Builder& builder) {
  return std::make_unique<X86Instructions>(builder);
}

}  // namespace tirc::x86

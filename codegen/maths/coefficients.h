#pragma once

// Written by tools/derive_coefficients.py. Errors are in halves of a last digit.

#include <cstdint>

#include "tirc/codegen/maths/polynomial.h"

namespace tirc::maths {

/// exp(r) = 1 + r P(r), for |r| <= ln(2) / 2. Error: 1.6, 0.039.
inline const Coefficients kShortExp{
    {0x1.fffff6p-1, 0x1.fffdc4p-2, 0x1.555a6ep-3, 0x1.573b44p-5, 0x1.0fa836p-7},
    {0x1p+0, 0x1.000000000000ap-1, 0x1.555555555550cp-3, 0x1.555555555082ep-5, 0x1.11111111255ep-7,
     0x1.6c16c1841ee6fp-10, 0x1.a01a0130fc146p-13, 0x1.a0199a37e55e9p-16, 0x1.71df1e13cb84dp-19,
     0x1.28ad4fafbe5a3p-22, 0x1.ad83f6e6adec9p-26}};

/// exp(r) = 1 + r P(r), for |r| <= ln(2) / 2. Error: 0.064, 0.039.
inline const Coefficients kExp{
    {0x1p+0, 0x1.fffffcp-2, 0x1.555494p-3, 0x1.555866p-5, 0x1.123908p-7, 0x1.6a9c2ap-10},
    {0x1p+0, 0x1.000000000000ap-1, 0x1.555555555550cp-3, 0x1.555555555082ep-5, 0x1.11111111255ep-7,
     0x1.6c16c1841ee6fp-10, 0x1.a01a0130fc146p-13, 0x1.a0199a37e55e9p-16, 0x1.71df1e13cb84dp-19,
     0x1.28ad4fafbe5a3p-22, 0x1.ad83f6e6adec9p-26}};

/// tanh(x) = x + x z P(z) with z = x^2, for |x| <= 0.173. Error: 0.94, 0.039.
inline const Coefficients kTanh{{-0x1.554feap-2, 0x1.0c7f66p-3},
                                {-0x1.55555555554bbp-2, 0x1.11111110e04aep-3, -0x1.ba1ba115e9688p-5,
                                 0x1.664ec954218d8p-6, -0x1.223c50ee52512p-7, 0x1.c37cf628ed923p-9}};

/// sinh(x) = x + x z P(z) with z = x^2, for |x| <= 1. Error: 0.43, 0.0023.
inline const Coefficients kSinh{
    {0x1.555598p-3, 0x1.10f77cp-7, 0x1.ab3c56p-13},
    {0x1.5555555555556p-3, 0x1.111111111101ep-7, 0x1.a01a01a03727p-13, 0x1.71de3a3b06094p-19,
     0x1.ae646ff5e8ecp-26, 0x1.6116f42c16ec8p-33, 0x1.b5c8c35b6b14p-41}};

/// sin(x) = x + x z P(z) with z = x^2, for |x| <= 0.801. Error: 0.08, 0.046.
inline const Coefficients kSin{{-0x1.555544p-3, 0x1.1106aap-7, -0x1.990d1ep-13},
                               {-0x1.5555555555545p-3, 0x1.111111110f25fp-7, -0x1.a01a019b4b7f6p-13,
                                0x1.71de34ca380b9p-19, -0x1.ae5ddd69d5ee4p-26, 0x1.5d6b22f92c002p-33}};

/// asin(x) = x + x z P(z) with z = x^2, for |x| <= 0.5. Error: 0.083, 0.15.
inline const Coefficients kAsin{
    {0x1.5555c8p-3, 0x1.330204p-4, 0x1.747bacp-5, 0x1.8c3ed8p-6, 0x1.595bdap-5},
    {0x1.5555555555391p-3, 0x1.333333336e76ap-4, 0x1.6db6db427e75cp-5, 0x1.f1c72c380943ap-6,
     0x1.6e89f451496cbp-6, 0x1.1c6be0d9b892bp-6, 0x1.c6fdce796054fp-7, 0x1.8ec2b75615b53p-7,
     0x1.abd15162643cep-8, 0x1.3ff38886fbdebp-6, -0x1.09d1a5709a1b9p-6, 0x1.056cfa4aa4474p-5}};

/// atan(x) = x + x z P(z) with z = x^2, for |x| <= 1. Error: 0.32, 0.31.
inline const Coefficients kAtan{
    {-0x1.5554dcp-2, 0x1.9978ecp-3, -0x1.230a8ep-3, 0x1.b4de66p-4, -0x1.355012p-4, 0x1.61ec7ep-5,
     -0x1.0c14b4p-6, 0x1.7e9f84p-9},
    {-0x1.555555555544cp-2, 0x1.99999999840dep-3, -0x1.2492491fa1388p-3, 0x1.c71c709de7662p-4,
     -0x1.745d022db1057p-4, 0x1.3b12b2c4b109fp-4, -0x1.11089bf2f579dp-4, 0x1.e1780bb37d293p-5,
     -0x1.ad328c0f1bbd4p-5, 0x1.7ee369ccee2bdp-5, -0x1.4f43dc6284a8ap-5, 0x1.1713985abb463p-5,
     -0x1.a720812e8c26p-6, 0x1.1625e0d252e47p-6, -0x1.2ced9ea6f3f67p-7, 0x1.f956fb8765b25p-9,
     -0x1.3119ba97a7a11p-10, 0x1.d39c88241d104p-13, -0x1.53cbd10e58ba2p-16}};

/// atanh(x) = x + x z P(z) with z = x^2, for |x| <= 0.2. Error: 0.14.
inline const Coefficients kAtanh{
    {},
    {0x1.5555555555773p-2, 0x1.99999998f17f6p-3, 0x1.249249b1a9221p-3, 0x1.c71c01abe81ccp-4,
     0x1.7474d80c1b728p-4, 0x1.38539ff4613f6p-4, 0x1.3ab8621951019p-4}};

/// cos(x) = 1 + z P(z) with z = x^2, for |x| <= 0.801. Error: 0.0026, 0.00075.
inline const Coefficients kCos{{-0x1p-1, 0x1.555548p-5, -0x1.6c0af4p-10, 0x1.999102p-16},
                               {-0x1p-1, 0x1.5555555555548p-5, -0x1.6c16c16c1498ep-10, 0x1.a01a019beb5d6p-16,
                                -0x1.27e4f77ad98e3p-22, 0x1.1ee98ae71d399p-29, -0x1.8f7c8d1aeff83p-37}};

/// log(1 + f) = f + f^2 P(f), for f in [-0.25, 0.5]. Error: 0.63.
inline const Coefficients kLog{{-0x1.000014p-1, 0x1.5555e6p-2, -0x1.ffdd9ep-3, 0x1.99218cp-3, -0x1.58883cp-3,
                                0x1.32ddd6p-3, -0x1.ee4002p-4, 0x1.bb675ep-5},
                               {}};

/// atanh(x) = x + x z / 3 + x z^2 P(z) with z = x^2, to 64 digits, for |x| <= 0.2. Error: 1.5e-05.
inline const Coefficients kAtanhTail{
    {},
    {0x1.9999999999968p-3, 0x1.2492492498d3dp-3, 0x1.c71c71bc780d9p-4, 0x1.745d1bc2d62a3p-4,
     0x1.3b1299130b319p-4, 0x1.113a052c9c567p-4, 0x1.dad2a315df80ep-5, 0x1.0176c196921cbp-4}};

/// erf(x) = x + x P(z) with z = x^2, for |x| <= 1. Error: 0.14.
inline const Coefficients kSmallErf{
    {},
    {0x1.06eba8214db68p-3, -0x1.812746b03799dp-2, 0x1.ce2f21a03f8a1p-4, -0x1.b82ce311a8a55p-6,
     0x1.565bcceead992p-8, -0x1.c02daeada6p-11, 0x1.f9a29591ed828p-14, -0x1.f4c8198092ea1p-17,
     0x1.b96a5ac0e96d3p-20, -0x1.5b856a1ec02d6p-23, 0x1.d3a693565ea28p-27, -0x1.a18649e545235p-31}};

/// erf(1 + t) = 1 - exp(P(t)), for t in [0, 5]. Error: 0.29.
inline const Coefficients kLargeErf{
    {},
    {-0x1.d97fbf27aa2a2p+0, -0x1.51c9b0006c1a8p+1, -0x1.afabc11a31148p-1, -0x1.5477f091b4cc4p-5,
     0x1.48c9d226d85f4p-7, -0x1.033f37cfba9f5p-9, 0x1.f1a78bc3b41cp-13, 0x1.b9ef883038823p-16,
     -0x1.c9cb3a760e822p-16, 0x1.48a07e05c4b57p-17, -0x1.2edcd0f15ba98p-19, 0x1.3f6e8f1b56b6ep-22,
     0x1.0a76ecd756e05p-27, -0x1.da8dd2889e5d4p-27, 0x1.b70d94504d4dap-29, -0x1.8e2c0251813e1p-32,
     0x1.31b6c141b5fecp-36}};

/// P of erf(a) = y / (y + Q(a)) with y = a + a z P(z) and z = a^2.
inline const Coefficients kErfOdd{{0x1.7b0b6cp-3, 0x1.b053ccp-5, 0x1.1a319cp-8, 0x1.b698e2p-12}, {}};

/// Q of the same, for a in [0, kErfLimit].
inline const Coefficients kErfRest{
    {0x1.c5bf8ap-1, -0x1.ffffc8p-1, 0x1.d66976p-2, -0x1.7a520ap-3, 0x1.c28ee2p-4, -0x1.9a9dfep-5,
     0x1.a1bd26p-7, -0x1.b2c314p-10, 0x1.6d5a44p-14},
    {}};

inline constexpr double kErfLimit = 3.95;

/// Parts of ln(2).
inline const Coefficients kLn2{{0x1.62e4p-1, 0x1.7f7d1cp-20}, {0x1.62e42fefa4p-1, -0x1.8432a1b0e2634p-43}};

/// Parts of log10(2).
inline const Coefficients kLog10Of2{{0x1.344p-2, 0x1.3509f8p-18},
                                    {0x1.34413509f8p-2, -0x1.80433b83b532ap-44}};

/// Parts of pi / 2, for a fused multiply-add.
inline const Coefficients kHalfPi{{0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50},
                                  {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110}};

/// Parts of pi / 2, for a separate multiply.
inline const Coefficients kShortHalfPi{
    {0x1.922p+0, -0x1.2aep-18, -0x1.deap-31, 0x1.184698p-44},
    {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104}};

/// 2 / pi * 2^1216, lowest word first.
inline constexpr uint64_t kTwoOverPi[] = {
    0x56033046fc7b6bab, 0x6bfb5fb11f8d5d08, 0x3d0739f78a5292ea, 0x7527bac7ebe5f17b, 0x4f463f669e5fea2d,
    0x6d367ecf27cb09b7, 0xef2f118b5a0a6d1f, 0x1ff897ffde05980f, 0x9c845f8bbdf9283b, 0x3991d639835339f4,
    0xe99c7026b45f7e41, 0xe88235f52ebb4484, 0xfe1deb1cb129a73e, 0x06492eea09d1921c, 0xb7246e3a424dd2e0,
    0xfe5163abdebbc561, 0xdb6295993c439041, 0xfc2757d1f534ddc0, 0xa2f9836e4e441529, 0x0000000000000000,
    0x0000000000000000, 0x0000000000000000};
/// pi / 2 * 2^63
inline constexpr uint64_t kFixedHalfPi = 0xc90fdaa22168c235;

}  // namespace tirc::maths

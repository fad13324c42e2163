#pragma once

#include <cstdint>
#include <string_view>

namespace tirc::x86 {

enum class CpuidRegister : uint8_t { Eax, Ebx, Ecx, Edx };

/// A feature under LLVM's name, and the bit of CPUID that reports it.
struct Feature {
  std::string_view name;
  unsigned leaf;
  unsigned subleaf;
  CpuidRegister where;
  int bit;
};

/// The only features that generated code uses, so that it can check every one on entry. In order of leaf.
inline constexpr Feature kFeatures[] = {
    {"sse3", 1, 0, CpuidRegister::Ecx, 0},
    {"ssse3", 1, 0, CpuidRegister::Ecx, 9},
    {"fma", 1, 0, CpuidRegister::Ecx, 12},
    {"sse4.1", 1, 0, CpuidRegister::Ecx, 19},
    {"sse4.2", 1, 0, CpuidRegister::Ecx, 20},
    {"popcnt", 1, 0, CpuidRegister::Ecx, 23},
    {"avx", 1, 0, CpuidRegister::Ecx, 28},
    {"f16c", 1, 0, CpuidRegister::Ecx, 29},
    {"bmi", 7, 0, CpuidRegister::Ebx, 3},
    {"avx2", 7, 0, CpuidRegister::Ebx, 5},
    {"bmi2", 7, 0, CpuidRegister::Ebx, 8},
    {"avx512f", 7, 0, CpuidRegister::Ebx, 16},
    {"avx512dq", 7, 0, CpuidRegister::Ebx, 17},
    {"avx512cd", 7, 0, CpuidRegister::Ebx, 28},
    {"avx512bw", 7, 0, CpuidRegister::Ebx, 30},
    {"avx512vl", 7, 0, CpuidRegister::Ebx, 31},
    {"avx512vbmi", 7, 0, CpuidRegister::Ecx, 1},
    {"avx512vbmi2", 7, 0, CpuidRegister::Ecx, 6},
    {"gfni", 7, 0, CpuidRegister::Ecx, 8},
    {"avx512vnni", 7, 0, CpuidRegister::Ecx, 11},
    {"avx512bitalg", 7, 0, CpuidRegister::Ecx, 12},
    {"avx512vpopcntdq", 7, 0, CpuidRegister::Ecx, 14},
    {"avx512fp16", 7, 0, CpuidRegister::Edx, 23},
    {"avxvnni", 7, 1, CpuidRegister::Eax, 4},
    {"lzcnt", 0x80000001, 0, CpuidRegister::Ecx, 5},
};

}  // namespace tirc::x86

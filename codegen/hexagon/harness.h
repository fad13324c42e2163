#pragma once

// The program that runs one call of a kernel under QEMU, with no C library. It speaks in 32-bit words.
//
//   reads   {mapping, its size, address, size} and that many bytes, until the mapping's size is 0
//   calls   the kernel on the slots at kSlotsAddress
//   writes  {status, packets}
//   reads   {address, size} and writes those bytes, until the size is 0

#include <string>

#include "tirc/codegen/hexagon/backend.h"

namespace tirc::hexagon {

inline constexpr uint32_t kPageBytes = 64 << 10;
/// The addresses between the program and QEMU's own mappings, where the caller lays out the arguments.
inline constexpr uint32_t kSlotsAddress = 0x10000000;
inline constexpr uint32_t kEndOfArguments = 0x40000000;

/// Gives the linked executable.
std::string buildHarness(const Function& function, const Target& target);

/// Replaces each float HVX instruction, which QEMU cannot run, with an integer one. The program then executes
/// the same packets, on meaningless values.
void replaceFloatInstructions(std::string& executable, const Target& target);

}  // namespace tirc::hexagon

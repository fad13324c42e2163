#include "tirc/codegen/hexagon/harness.h"

#include <llvm-c/Disassembler.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/Endian.h>

#include <array>

#include "tirc/codegen/emit/module.h"
#include "tirc/codegen/native/linker.h"
#include "tirc/codegen/native/machine_code.h"

namespace tirc::hexagon {
namespace {

using Values = Builder::Values;

enum class SystemCall : uint8_t { Read = 63, Write = 64, Exit = 94, Unmap = 215, Map = 222 };

Value systemCall(Builder& builder, SystemCall number, const Values& arguments) {
  Values words{builder.integer(static_cast<int>(number))};
  for (const Value& argument : arguments) words.push_back(convert(kInt32, argument));
  words.resize(7, builder.integer(0));
  return builder.assembly("trap0(#1)", "={r0},{r6},{r0},{r1},{r2},{r3},{r4},{r5},~{memory}", 1, words)[0];
}

/// Private, zeroed memory, at `address` unless that is 0. An error number is negative and small.
Value mapMemory(Value address, Value bytes) {
  Builder& builder = *address.builder;
  constexpr int kReadWrite = 0x3;
  constexpr int kPrivateAnonymous = 0x22;
  constexpr int kFixed = 0x10;
  const Value flags =
      select(eq(address, 0), address.like(kPrivateAnonymous), address.like(kPrivateAnonymous | kFixed));
  return systemCall(builder, SystemCall::Map,
                    {address, bytes, builder.integer(kReadWrite), flags, builder.integer(-1)});
}

/// QEMU counts packets in control register 20, which the assembler has no name for: this is `r0 = c20`.
Value packetsSoFar(Builder& builder) {
  return builder.assembly(".word 0x6a14c000", "={r0},~{memory}", 1, {})[0];
}

void defineAllocator(Builder& builder) {
  constexpr int kHeader = 8;
  builder.define({"malloc", kHandle, {{"bytes", kInt32}}, Linkage::Exported}, [&](const Values& params) {
    const Value block = mapMemory(builder.integer(0), params[0] + kHeader);
    builder.ifThen(bitsOf(block) >= -4095, [&] { builder.leave(builder.constant(kHandle, 0)); });
    builder.store(params[0] + kHeader, convert(kHandle, block));
    return convert(kHandle, block + kHeader);
  });
  builder.define({"free", kVoid, {{"memory", kHandle}}, Linkage::Exported}, [&](const Values& params) {
    const Value block = builder.advance(params[0], builder.index(-kHeader));
    return systemCall(builder, SystemCall::Unmap, {block, builder.load(kInt32, block)});
  });
}

void defineStart(Builder& builder) {
  builder.define({"_start", kVoid, {}, Linkage::Exported}, [&](const Values&) {
    const Value record = builder.stackSlot(16, 4);
    const auto field = [&](int index) { return builder.advance(record, builder.index(index), kInt32); };
    const auto word = [&](int index) { return builder.load(kInt32, field(index)); };
    const auto read = [&](Value to, Value bytes) {
      systemCall(builder, SystemCall::Read, {builder.integer(0), to, bytes});
    };
    const auto write = [&](Value from, Value bytes) {
      systemCall(builder, SystemCall::Write, {builder.integer(1), from, bytes});
    };
    const auto forEachRecord = [&](int words, Builder::Action action) {
      const auto readNext = [&](const Values&) {
        read(record, builder.integer(words * 4));
        return ne(word(1), 0);
      };
      builder.iterate({}, readNext, [&](const Values& state) {
        action();
        return state;
      });
    };
    forEachRecord(4, [&] {
      mapMemory(word(0), word(1));
      read(word(2), word(3));
    });
    const Value before = packetsSoFar(builder);
    const Value status =
        builder.call(std::string(kEntrySymbol), kInt32, {convert(kHandle, builder.integer(kSlotsAddress))});
    builder.store(packetsSoFar(builder) - before, field(1));
    builder.store(status, field(0));
    write(record, builder.integer(8));
    forEachRecord(2, [&] { write(word(0), word(1)); });
    return systemCall(builder, SystemCall::Exit, {builder.integer(0)});
  });
}

}  // namespace

std::string buildHarness(const Function& function, const Target& target) {
  Builder builder(target);
  defineAllocator(builder);
  defineSlotFunction(builder, *makeRuntime(builder), function);
  defineStart(builder);
  return linkExecutable(compileModule(builder, ArtifactKind::Object));
}

void replaceFloatInstructions(std::string& executable, const Target& target) {
  namespace endian = llvm::support::endian;
  const CodeOptions code = backend().codeOptions(target, false);
  const std::unique_ptr<void, void (*)(void*)> disassembler(
      LLVMCreateDisasmCPUFeatures(target.triple.c_str(), code.cpu.c_str(), code.features.c_str(), nullptr, 0,
                                  nullptr, nullptr),
      LLVMDisasmDispose);
  constexpr uint32_t kPacketBits = 0xc000;
  constexpr uint32_t kDestinationBits = 0x1f;
  constexpr uint32_t kAddWords = 0x1c400000;
  const auto isFloatVector = [&](uint32_t word) {
    // Floats are only among the vector unit's arithmetic, and a word with no packet bits is two scalar
    // halves.
    if (word >> 28 != 1 || (word & kPacketBits) == 0) return false;
    std::array<uint8_t, 4> alone{};
    endian::write32le(alone.data(), word | kPacketBits);
    std::array<char, 256> text{};
    LLVMDisasmInstruction(disassembler.get(), alone.data(), alone.size(), 0, text.data(), text.size());
    const llvm::StringRef line(text.data());
    return line.contains(".qf") || line.contains(".hf") || line.contains(".sf");
  };

  const auto file = llvm::cantFail(llvm::object::ELF32LEFile::create(executable));
  for (const auto& section : llvm::cantFail(file.sections())) {
    if ((section.sh_flags & llvm::ELF::SHF_EXECINSTR) == 0) continue;
    for (size_t at = section.sh_offset; at < section.sh_offset + section.sh_size; at += 4) {
      const uint32_t word = endian::read32le(&executable[at]);
      if (isFloatVector(word))
        endian::write32le(&executable[at], kAddWords | (word & (kPacketBits | kDestinationBits)));
    }
  }
  endian::write32le(&executable[offsetof(llvm::ELF::Elf32_Ehdr, e_flags)], llvm::ELF::EF_HEXAGON_MACH_V67);
}

}  // namespace tirc::hexagon

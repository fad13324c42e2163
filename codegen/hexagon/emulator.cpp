// Kernels that run under QEMU.

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MathExtras.h>
#include <llvm/Support/Program.h>

#include <cstring>

#include "tirc/codegen/hexagon/harness.h"
#include "tirc/codegen/native/linker.h"
#include "tirc/codegen/signature.h"

namespace tirc::hexagon {
namespace {

void appendWords(std::string& bytes, const std::vector<uint32_t>& words) {
  bytes.append(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t));
}

/// The memory of one call, as the harness's input. Each block ends where its mapping does, as nearly as its
/// alignment allows, and unmapped pages lie between them.
class Image {
 public:
  Image(const Signature& signature, const Arguments& arguments) {
    const size_t count = signature.arguments.size();
    next_ = kSlotsAddress + llvm::alignTo(count * sizeof(uint32_t), kPageBytes) + kPageBytes;
    std::vector<uint32_t> slots;
    for (size_t i = 0; i < count; ++i) {
      const Argument& argument = signature.arguments[i];
      if (argument.role == Argument::Role::Arena) {
        slots.push_back(place(std::string(signature.arenaBytes, kRubbish), argument.alignment));
      } else if (argument.role == Argument::Role::Size) {
        slots.push_back(
            place({reinterpret_cast<const char*>(&arguments.sizes[i - arguments.values.size()]), 8}, 8));
      } else {
        slots.push_back(argument.chunks ? placeChunks(argument, arguments.values[i])
                                        : placeArray(argument, arguments.values[i]));
      }
    }
    const auto slotBytes = static_cast<uint32_t>(count * sizeof(uint32_t));
    appendWords(input_, {kSlotsAddress, slotBytes + 1, kSlotsAddress, slotBytes});
    appendWords(input_, slots);
    appendWords(input_, {0, 0, 0, 0});
    for (const Output& output : outputs_) appendWords(input_, {output.address, output.bytes});
    appendWords(input_, {0, 0});
  }

  const std::string& input() const { return input_; }

  void copyOutputs(std::string_view written) const {
    for (const Output& output : outputs_) {
      TIRC_CHECK(written.size() >= output.bytes);
      std::memcpy(output.destination, written.data(), output.bytes);
      written.remove_prefix(output.bytes);
    }
  }

 private:
  struct Output {
    uint32_t address;
    uint32_t bytes;
    std::byte* destination;
  };

  static constexpr char kRubbish = 0x5a;

  uint32_t place(std::string_view bytes, int64_t alignment) {
    const uint64_t mapped = llvm::alignTo(bytes.size() + 1, kPageBytes);
    if (next_ + mapped >= kEndOfArguments) {
      throw error("too-large", "the arguments exceed the {} MiB that a call under QEMU may have",
                  (kEndOfArguments - kSlotsAddress) >> 20);
    }
    const auto address = static_cast<uint32_t>(llvm::alignDown(next_ + mapped - bytes.size(), alignment));
    appendWords(input_, {next_, static_cast<uint32_t>(mapped), address, static_cast<uint32_t>(bytes.size())});
    input_ += bytes;
    next_ += mapped + kPageBytes;
    return address;
  }

  void noteOutput(const Argument& argument, uint32_t address, int64_t bytes, std::byte* destination) {
    if (argument.isWritten && bytes > 0)
      outputs_.push_back({address, static_cast<uint32_t>(bytes), destination});
  }

  uint32_t placeArray(const Argument& argument, const Array& array) {
    const int64_t alignment = std::max<int64_t>(argument.alignment, array.type.element().bytes());
    const uint32_t address =
        place({reinterpret_cast<const char*>(array.data()), static_cast<size_t>(array.bytes())}, alignment);
    noteOutput(argument, address, array.bytes(), array.data());
    return address;
  }

  /// The chunks lie in reverse order with rubbish between them, so that a flat access gives wrong values.
  uint32_t placeChunks(const Argument& argument, const Array& array) {
    int64_t chunks = 1;
    for (int axis = 0; axis < argument.buffer->axisSeparators.front(); ++axis) chunks *= array.shape[axis];
    const int64_t bytes = chunks == 0 ? 0 : array.bytes() / chunks;
    const int64_t pitch = llvm::alignTo(bytes, kVectorBytes) + kVectorBytes;
    const auto offsetOf = [&](int64_t chunk) { return (chunks - 1 - chunk) * pitch; };
    std::string scattered(chunks * pitch, kRubbish);
    for (int64_t chunk = 0; chunk < chunks; ++chunk) {
      std::memcpy(&scattered[offsetOf(chunk)], array.data() + chunk * bytes, bytes);
    }
    const uint32_t start = place(scattered, kVectorBytes);
    std::vector<uint32_t> pointers;
    for (int64_t chunk = 0; chunk < chunks; ++chunk) {
      pointers.push_back(start + offsetOf(chunk));
      noteOutput(argument, pointers.back(), bytes, array.data() + chunk * bytes);
    }
    std::string table;
    appendWords(table, pointers);
    return place(table, sizeof(uint32_t));
  }

  std::string input_;
  std::vector<Output> outputs_;
  uint32_t next_ = 0;
};

struct Outcome {
  int32_t status = 0;
  uint32_t packets = 0;
};

/// Gives what the program wrote after its outcome.
std::string emulate(const std::string& executable, const Image& image, Outcome& outcome) {
  const TemporaryDirectory directory;
  const std::string program = directory.write("kernel", executable);
  std::ignore = llvm::sys::fs::setPermissions(program, llvm::sys::fs::owner_all);
  const std::string input = directory.write("input", image.input());
  const std::string output = directory.pathOf("output");
  const std::string emulator = findEmulator();
  std::string problem;
  // The shell keeps a crashing kernel from leaving a core file in the user's directory.
  const int code =
      llvm::sys::ExecuteAndWait("/bin/sh", {"sh", "-c", R"(ulimit -c 0; exec "$0" "$1")", emulator, program},
                                std::nullopt, {input, output, ""}, 0, 0, &problem);
  const std::string written = code == 0 ? directory.read("output") : "";
  if (written.size() < sizeof outcome) {
    throw error("kernel-failed", "the kernel did not finish under QEMU: {}",
                problem.empty() ? fmt::format("exit status {}", code) : problem)
        .note("an access outside an array ends it with a segmentation fault");
  }
  std::memcpy(&outcome, written.data(), sizeof outcome);
  checkStatus(outcome.status);
  return written.substr(sizeof outcome);
}

bool usesFloatVectors(const Function& function) {
  bool found = false;
  walkExprs(function.body,
            [&](const Expr& expr) { found = found || (expr.type().isFloat() && expr.type().isVector()); });
  return found;
}

Target targetOfVersion(int version, bool isIeee = false) {
  return Target::parse(fmt::format("hexagon-v{}{}", version, isIeee ? "+ieee" : ""));
}

class EmulatedKernel : public Kernel {
 public:
  /// Values always come from code for a version that has no float HVX, so QEMU never meets any.
  EmulatedKernel(const Function& function, const Target& target)
      : function_(function),
        target_(target),
        signature_(signatureOf(function, target)),
        hasFloatVectors_(target.machine.hasFloatVectors && usesFloatVectors(function)),
        executable_(buildHarness(function, withOwnVtcm(targetOfVersion(kEmulatedVersion)))) {}

  void run(const Arguments& arguments) const override {
    const Image image(signature_, arguments);
    Outcome outcome;
    image.copyOutputs(emulate(executable_, image, outcome));
  }

  std::optional<int64_t> countPackets(const Arguments& arguments) const override {
    std::string executable = executable_;
    if (hasFloatVectors_) {
      const Target counted = withOwnVtcm(targetOfVersion(kFloatVersion, target_.has("hvx-ieee-fp")));
      executable = buildHarness(function_, counted);
      replaceFloatInstructions(executable, counted);
    }
    Outcome outcome;
    emulate(executable, Image(signature_, arguments), outcome);
    return outcome.packets;
  }

  std::vector<std::string> caveats() const override {
    if (versionOf(target_) == kEmulatedVersion) return {};
    std::string text =
        fmt::format("QEMU runs this schedule built for hexagon-v{}, not {}", kEmulatedVersion, target_.name);
    if (hasFloatVectors_) {
      text += fmt::format(
          ", with float arithmetic in scalar form, so HVX's {} rounding is not checked; packets are "
          "counted on the vector code for v{}",
          target_.has("hvx-qfloat") ? "qfloat" : "IEEE", kFloatVersion);
    }
    return {text};
  }

 private:
  Target withOwnVtcm(Target other) const {
    other.machine.vtcmBytes = target_.machine.vtcmBytes;
    return other;
  }

  Function function_;
  Target target_;
  Signature signature_;
  bool hasFloatVectors_;
  std::string executable_;
};

}  // namespace

std::string findEmulator() {
  const auto path = llvm::sys::findProgramByName("qemu-hexagon");
  return path ? *path : "";
}

std::unique_ptr<Kernel> loadIntoEmulator(const Function& function, const Target& target) {
  return std::make_unique<EmulatedKernel>(function, target);
}

}  // namespace tirc::hexagon

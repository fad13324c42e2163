// A libFuzzer target for the .npy and .npz readers: whatever they accept must survive being written and read.

#include "tirc/compiler/io/numpy.h"
#include "tirc/ir/diagnostic.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::vector<tirc::NamedArray> arrays;
  try {
    arrays = tirc::decodeArrays({reinterpret_cast<const char*>(data), size}, "input");
  } catch (const tirc::Error&) {
    return 0;
  }
  const std::string written = tirc::encodeNpz(arrays);
  TIRC_CHECK(tirc::encodeNpz(tirc::decodeArrays(written, "output")) == written);
  return 0;
}

// A libFuzzer target for the TIR reader: whatever it accepts must print to text that reads back the same.

#include "tirc/ir/equality.h"
#include "tirc/ir/text/parser.h"
#include "tirc/ir/text/printer.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tirc::Module module;
  try {
    module = tirc::parseModule(std::make_shared<tirc::SourceFile>("input", std::string(data, data + size)));
  } catch (const tirc::Error& refusal) {
    TIRC_CHECK(!refusal.diagnostic().render().empty());
    return 0;
  }
  for (const tirc::Function& function : module.functions) {
    const std::string text = tirc::printFunction(function);
    const tirc::Function again = tirc::parseFunction(text);
    TIRC_CHECK(tirc::printFunction(again) == text);
    TIRC_CHECK(tirc::structurallyEqual(function, again));
  }
  return 0;
}

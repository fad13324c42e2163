#include "tirc/codegen/artifact.h"

#include <set>

#include "tirc/codegen/emit/module.h"
#include "tirc/codegen/native/linker.h"
#include "tirc/codegen/native/machine_code.h"

namespace tirc {
namespace {

void checkSymbols(const std::vector<Function>& functions) {
  std::set<std::string> seen;
  for (const Function& function : functions) {
    const Location place = function.locate(function.span);
    if (const std::string symbol = toSymbol(function.name); symbol != function.name) {
      throw error("bad-symbol", "`{}` cannot name a C function, or would replace one of the C library",
                  function.name)
          .at(place)
          .help(fmt::format("call it `{}`, or give another name with `--name`", symbol));
    }
    if (!seen.insert(function.name).second) {
      throw error("bad-symbol", "two functions would both be called `{}`", function.name).at(place);
    }
  }
}

}  // namespace

std::string buildArtifact(const std::vector<Function>& lowered, const Target& target, ArtifactKind kind) {
  checkSymbols(lowered);
  Builder builder(target);
  const std::unique_ptr<Runtime> runtime = target.backend->makeRuntime(builder, Destination::File);
  for (const Function& function : lowered) defineCFunction(builder, *runtime, function);
  runtime->finish();
  if (kind != ArtifactKind::SharedLibrary) return compileModule(builder, kind);
  return linkSharedLibrary(compileModule(builder, ArtifactKind::Object), target.backend->libraries(lowered));
}

}  // namespace tirc

#include "tirc/compiler/build.h"

#include <llvm/Support/Path.h>

#include "tirc/compiler/constants.h"
#include "tirc/compiler/io/files.h"

namespace tirc {
namespace {

std::string symbolOf(const Function& function) {
  const AttrValue* attribute = function.attrs.find("global_symbol");
  const std::string* declared = attribute != nullptr ? attribute->as<std::string>() : nullptr;
  const std::string& name = declared != nullptr ? *declared : function.name;
  if (name != "main") return toSymbol(name);
  const bool hasFile = function.source && !function.source->path.starts_with('<');
  return toSymbol(hasFile ? llvm::sys::path::stem(function.source->path) : "kernel");
}

std::vector<Function> lowerChosen(const Program& program, const LowerOptions& options,
                                  Callback<std::string(size_t)> nameOf) {
  const Machine machine = program.options().target.resolve().machine;
  std::vector<Function> lowered;
  for (const size_t position : program.chosen()) {
    Function function = program.scheduled(position);
    function.name = nameOf(position);
    const SplitFunction split = splitConstants(function, program.constants(position));
    lowered.push_back(lowerFunction(split.kernel, machine, options));
    for (const Packing& packing : split.packings)
      lowered.push_back(lowerFunction(packing.function, machine, {.stopAfter = options.stopAfter}));
  }
  return lowered;
}

}  // namespace

std::vector<Function> lowerProgram(const Program& program, const LowerOptions& options) {
  return lowerChosen(program, options, [&](size_t position) { return program.scheduled(position).name; });
}

std::vector<Function> runPasses(const Program& program, const std::vector<std::string>& passes,
                                Remarks* remarks) {
  const Machine machine = program.options().target.resolve().machine;
  std::vector<Function> functions;
  for (const size_t position : program.chosen()) {
    Function& function = functions.emplace_back(program.scheduled(position));
    for (const std::string& pass : passes) function = runPass(pass, function, machine, remarks);
  }
  return functions;
}

BuildResult buildProgram(const Program& program, ArtifactKind kind, const std::string& symbol,
                         Remarks* remarks) {
  const std::vector<Function> lowered = lowerChosen(program, {.remarks = remarks}, [&](size_t position) {
    return !symbol.empty() && position == program.selected() ? symbol : symbolOf(program.scheduled(position));
  });
  const Target target = program.options().target.resolve();
  const bool isLinkable = kind == ArtifactKind::Object || kind == ArtifactKind::SharedLibrary;
  return {buildArtifact(lowered, target, kind), isLinkable ? buildHeader(lowered, target) : ""};
}

std::optional<ArtifactKind> artifactKindOf(const std::string& path) {
  const std::string extension = extensionOf(path);
  if (extension == ".so") return ArtifactKind::SharedLibrary;
  if (extension == ".o") return ArtifactKind::Object;
  if (extension == ".s") return ArtifactKind::Assembly;
  if (extension == ".ll") return ArtifactKind::LlvmIr;
  return std::nullopt;
}

}  // namespace tirc

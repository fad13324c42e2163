#include "tirc/compiler/lower/lower.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tirc/compiler/lower/passes.h"

namespace tirc {
namespace {

using lower::PassContext;

struct Pass {
  PassInfo info;
  Stmt (*run)(const Function&, const PassContext&);
};

constexpr std::array kPipeline{
#define TIRC_PASS(function, name, summary) Pass{{name, summary}, lower::function},
#include "tirc/compiler/lower/passes.def"
#undef TIRC_PASS
};

size_t positionOf(std::string_view name) {
  std::vector<std::string> names;
  for (const Pass& pass : kPipeline) {
    if (pass.info.name == name) return names.size();
    names.emplace_back(pass.info.name);
  }
  throw error("unknown-pass", "there is no pass called `{}`", name)
      .note(fmt::format("the passes are {}", fmt::join(names, ", ")))
      .help(suggestName(name, names));
}

Function runPasses(Function function, size_t begin, size_t end, const Machine& machine, Remarks* remarks) {
  Remarks unread;
  PassContext context{machine, remarks ? *remarks : unread};
  for (size_t position = begin; position < end; ++position) {
    function.body = kPipeline[position].run(function, context);
  }
  return function;
}

}  // namespace

std::vector<PassInfo> loweringPasses() {
  std::vector<PassInfo> passes;
  for (const Pass& pass : kPipeline) passes.push_back(pass.info);
  return passes;
}

Function lowerFunction(const Function& function, const Machine& machine, const LowerOptions& options) {
  size_t end = options.stopAfter.empty() ? kPipeline.size() : positionOf(options.stopAfter) + 1;
  return runPasses(function, std::min(positionOf("check"), end - 1), end, machine, options.remarks);
}

Function runPass(std::string_view name, const Function& function, const Machine& machine, Remarks* remarks) {
  size_t position = positionOf(name);
  size_t prerequisites = std::min(position, positionOf("remove-blocks") + 1);
  return runPasses(runPasses(function, positionOf("check"), prerequisites, machine, remarks), position,
                   position + 1, machine, remarks);
}

}  // namespace tirc

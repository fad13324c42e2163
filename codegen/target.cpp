#include "tirc/codegen/target.h"

#include <algorithm>

#include "tirc/codegen/backend.h"
#include "tirc/codegen/hexagon/backend.h"
#include "tirc/codegen/x86/backend.h"

namespace tirc {
namespace {

std::vector<const Backend*> backends() { return {&x86::backend(), &hexagon::backend()}; }

}  // namespace

Target Target::parse(std::string_view name) {
  for (const Backend* backend : backends()) {
    if (std::optional<Target> target = backend->describe(name)) {
      target->name = name;
      target->backend = backend;
      return *std::move(target);
    }
  }
  throw error("unknown-target", "there is no target called `{}`", name)
      .help(suggestName(name, targetNames()))
      .help("use `host`, an LLVM CPU name such as `x86-64-v3` or `znver5`, or `hexagon-v66` and later");
}

Target Target::withThreads(int count) const {
  Target target = *this;
  if (count > 0 && !isEmulated()) target.fixedThreads = target.machine.threads = count;
  return target;
}

bool Target::has(std::string_view feature) const {
  return std::find(features.begin(), features.end(), feature) != features.end();
}

bool Target::isEmulated() const { return backend->isEmulated(); }

std::string Target::whyNotRunnable() const { return backend->whyNotRunnable(*this); }

std::vector<std::string> targetNames() {
  std::vector<std::string> names;
  for (const Backend* backend : backends()) {
    for (std::string& name : backend->targetNames()) names.push_back(std::move(name));
  }
  return names;
}

}  // namespace tirc

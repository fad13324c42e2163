#include "tirc/ir/op.h"

#include <iterator>

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace tirc {
namespace {

constexpr OpInfo kOps[] = {
    {"", 0, OpSyntax::Special, ""},
#define TIRC_OP(enumerator, name, arity, syntax, aliases) {name, arity, OpSyntax::syntax, aliases},
#include "tirc/ir/ops.def"
#undef TIRC_OP
};

template <class Visit>
void forEachSpelling(Visit visit) {
  for (size_t index = 0; index < std::size(kOps); ++index) {
    const OpInfo& info = kOps[index];
    if (info.name.empty()) continue;
    visit((info.syntax == OpSyntax::Own ? "tirc." : "") + std::string(info.name), static_cast<Op>(index));
    for (llvm::StringRef alias : llvm::split(info.aliases, ' ')) {
      if (!alias.empty()) visit(alias.str(), static_cast<Op>(index));
    }
  }
}

}  // namespace

const OpInfo& opInfo(Op op) { return kOps[static_cast<size_t>(op)]; }

std::optional<Op> findOp(std::string_view spelling) {
  static const llvm::StringMap<Op> kBySpelling = [] {
    llvm::StringMap<Op> table;
    forEachSpelling([&](const std::string& name, Op op) { table[name] = op; });
    return table;
  }();
  auto found = kBySpelling.find(spelling);
  return found == kBySpelling.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> opSpellings() {
  std::vector<std::string> names;
  forEachSpelling([&](const std::string& name, Op) { names.push_back(name); });
  return names;
}

}  // namespace tirc

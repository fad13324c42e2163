#include "tirc/schedule/primitives/tensorize.h"

#include <llvm/ADT/STLExtras.h>

#include "tirc/schedule/intrinsics/builtin.h"
#include "tirc/schedule/intrinsics/match.h"
#include "tirc/schedule/intrinsics/refute.h"
#include "tirc/schedule/primitives/block_nest.h"
#include "tirc/schedule/primitives/blockize.h"

namespace tirc {
namespace {

/// The file's own intrinsics hide the built-in ones.
TensorIntrinsic findIntrinsic(const Edit& edit, const std::string& name) {
  std::vector<std::string> names = builtinIntrinsicNames();
  for (size_t index = 0; edit.intrinsics && index < edit.intrinsics->size(); ++index) {
    const TensorIntrinsic& declared = (*edit.intrinsics)[index];
    names.push_back(declared.name);
    if (declared.name != name) continue;
    refuteImplementation(declared);
    return declared;
  }
  if (std::optional<TensorIntrinsic> builtin = builtinIntrinsic(name)) return *std::move(builtin);
  throw error("unknown-intrinsic", "there is no tensor intrinsic named `{}`", name)
      .help(suggestName(name, names))
      .help(
          "declare one in the kernel's file with `TensorIntrin.register(name, description, implementation)`");
}

/// A copy of the implementation as a block without iterators, whose views are the matched operands.
Block instantiate(const TensorIntrinsic& intrinsic, const IntrinsicMatch& matched) {
  const Function& implementation = intrinsic.implementation;
  const auto* root = implementation.body.as<Block>();
  Block instance = root && root->iters.empty() && !root->init && !root->predicate
                       ? *root
                       : Block{.body = implementation.body};
  instance.reads = instance.writes = {};

  // The views bind the sizes, strides and offsets, each time as variables of their own.
  VarMap<Expr> values;
  for (const Var& size : symbolicSizes(implementation)) values[size] = Var(size.name(), size.type());
  std::vector<MatchBuffer> views;
  for (auto [param, described, operand] :
       llvm::zip(implementation.params, intrinsic.description.params, matched.operands)) {
    if (param.buffer) {
      views.push_back({param.buffer, operand});
    } else {
      values[param.var] = matched.values.at(described.var);
    }
  }
  instance.matches.insert(instance.matches.begin(), views.begin(), views.end());
  return cloneFresh(substitute(instance, values)).to<Block>();
}

}  // namespace

void Tensorize::apply(Edit& edit) const {
  TensorIntrinsic found = findIntrinsic(edit, intrinsic);
  const auto* loop = std::get_if<LoopRef>(&target);
  Path path = edit.pathTo(loop ? Blockize{*loop, preserveUnitIters}.apply(edit) : std::get<BlockRef>(target));
  requireNoAliases(edit, nestFrom(edit, path, path.size() - 1));
  Block instance = instantiate(found, matchDescription(edit, path, found));

  Block block = path.back().to<Block>();
  block.body = instance.body;
  if (!block.init) block.allocations.clear();
  llvm::append_range(block.allocations, instance.allocations);
  llvm::append_range(block.matches, instance.matches);
  for (const Annotations::Entry& entry : instance.annotations.entries()) {
    if (!block.annotations.find(entry.key)) block.annotations.set(entry.key, entry.value);
  }
  edit.replace(path, std::move(block));
}

}  // namespace tirc

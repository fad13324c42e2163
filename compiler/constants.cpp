#include "tirc/compiler/constants.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>

#include "tirc/ir/analysis/access.h"

namespace tirc {
namespace {

using llvm::is_contained;

bool isRepacking(const Stmt& nest) {
  bool isMarked = false;
  walk(nest, [&](const Stmt& stmt) {
    const auto* block = stmt.as<Block>();
    isMarked |= block != nullptr && block->annotations.integer(kRepackingKey).value_or(0) != 0;
  });
  return isMarked;
}

bool touches(const BufferUses& uses, const Buffer& buffer) {
  return is_contained(uses.reads, buffer) || is_contained(uses.writes, buffer);
}

/// Whether every variable of the old signature that the body uses is in the new one too.
bool keepsVariables(const Function& function, const Function& old) {
  std::vector<Var> wanted = symbolicSizes(old);
  for (const Param& param : old.params) {
    if (!param.buffer) wanted.push_back(param.var);
  }
  std::vector<Var> offered = symbolicSizes(function);
  for (const Param& param : function.params) offered.push_back(param.var);
  return llvm::all_of(
      wanted, [&](const Var& var) { return is_contained(offered, var) || !uses(function.body, var); });
}

class Splitter {
 public:
  Splitter(const Function& function, const std::vector<size_t>& constants)
      : function_(function),
        root_(function.body.to<Block>()),
        nests_(statementsOf(root_.body)),
        constants_(constants) {
    for (const Stmt& nest : nests_) uses_.push_back(bufferUses(nest));
  }

  /// Splits off what produces `packed`, if it can be.
  std::optional<std::pair<Function, Packing>> split(const Buffer& packed) {
    if (!gather(packed)) return std::nullopt;
    const auto usedElsewhere = [&](const Buffer& buffer, bool countsReads) {
      return llvm::any_of(llvm::seq(nests_.size()), [&](size_t i) {
        return !moves_[i] &&
               (countsReads ? touches(uses_[i], buffer) : is_contained(uses_[i].writes, buffer));
      });
    };
    if (!usedElsewhere(packed, true) || llvm::any_of(produced_, [&](const Buffer& buffer) {
          return usedElsewhere(buffer, buffer != packed);
        }))
      return std::nullopt;
    const auto replaced = llvm::find_if(
        sources_, [&](size_t source) { return !usedElsewhere(function_.params[source].buffer, true); });
    if (replaced == sources_.end()) return std::nullopt;

    const std::string& name = function_.params[*replaced].name();
    BufferNode fields = *packed;
    fields.name = name + "_packed";
    fields.scope = "global";
    const Param result{Var(fields.name + "_handle", kHandle), Buffer(fields)};
    Function kernel = part(false, packed, result.buffer);
    kernel.params[*replaced] = result;
    Packing packing{part(true, packed, result.buffer), sources_, *replaced};
    packing.function.name += "_pack_" + name;
    packing.function.attrs.erase("global_symbol");
    packing.function.params.clear();
    for (const size_t source : sources_) packing.function.params.push_back(function_.params[source]);
    packing.function.params.push_back(result);
    if (!keepsVariables(kernel, function_) || !keepsVariables(packing.function, function_))
      return std::nullopt;
    return std::pair(std::move(kernel), std::move(packing));
  }

 private:
  /// Finds the nests that lead to `packed`, last first. All must be marked, and read nothing that varies.
  bool gather(const Buffer& packed) {
    moves_.assign(nests_.size(), false);
    produced_ = {packed};
    sources_.clear();
    for (size_t i = nests_.size(); i-- > 0;) {
      if (llvm::none_of(uses_[i].writes,
                        [&](const Buffer& buffer) { return is_contained(produced_, buffer); }))
        continue;
      if (!isRepacking(nests_[i])) return false;
      moves_[i] = true;
      for (const Buffer& buffer : llvm::concat<const Buffer>(uses_[i].reads, uses_[i].writes)) {
        const std::optional<size_t> source = parameterIndex(function_, buffer);
        if (source && !is_contained(constants_, *source)) return false;
        if (source && !is_contained(sources_, *source)) sources_.push_back(*source);
        if (is_contained(root_.allocations, buffer)) produced_.push_back(buffer);
      }
    }
    llvm::sort(sources_);
    return true;
  }

  /// The function with only the nests that move, or only those that stay.
  Function part(bool moved, const Buffer& packed, const Buffer& parameter) const {
    std::vector<Stmt> nests;
    for (size_t i = 0; i < nests_.size(); ++i) {
      if (moves_[i] == moved) nests.push_back(nests_[i]);
    }
    Block root = root_;
    root.body = replaceBuffers(sequence(std::move(nests)), {{packed, parameter}});
    root.reads.clear();
    root.writes.clear();
    std::erase_if(root.allocations, [&](const Buffer& buffer) {
      return buffer == packed || is_contained(produced_, buffer) != moved;
    });
    Function function = function_;
    function.body = std::move(root);
    return function;
  }

  const Function& function_;
  const Block& root_;
  std::vector<Stmt> nests_;
  const std::vector<size_t>& constants_;
  std::vector<BufferUses> uses_;
  std::vector<bool> moves_;
  std::vector<Buffer> produced_;
  std::vector<size_t> sources_;
};

}  // namespace

SplitFunction splitConstants(const Function& function, const std::vector<size_t>& constants) {
  SplitFunction result{function, {}};
  const auto* root = function.body.as<Block>();
  if (constants.empty() || root == nullptr || !root->matches.empty() || !root->iters.empty()) return result;
  std::vector<size_t> remaining = constants;
  for (const Buffer& buffer : root->allocations) {
    auto parts = Splitter(result.kernel, remaining).split(buffer);
    if (!parts) continue;
    std::erase(remaining, parts->second.replaced);
    result.kernel = std::move(parts->first);
    result.packings.push_back(std::move(parts->second));
  }
  return result;
}

}  // namespace tirc

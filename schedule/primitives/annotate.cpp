#include "tirc/schedule/primitives/annotate.h"

#include "tirc/schedule/arguments.h"
#include "tirc/schedule/edit.h"

namespace tirc {
namespace {

void changeAnnotations(Edit& edit, const BlockOrLoop& target,
                       Callback<void(Annotations&, const Stmt&)> change) {
  Path path = edit.pathTo(target);
  auto changed = [&](auto node) -> Stmt {
    change(node.annotations, path.back());
    return node;
  };
  edit.replace(path,
               path.back().as<For>() ? changed(path.back().to<For>()) : changed(path.back().to<Block>()));
  edit.keepsLoopKindsLegal = true;
}

}  // namespace

void Annotate::apply(Edit& edit) const {
  changeAnnotations(edit, target, [&](Annotations& annotations, const Stmt&) {
    if (!annotations.find(key)) annotations.set(key, value.value);
  });
}

void Unannotate::apply(Edit& edit) const {
  changeAnnotations(edit, target, [&](Annotations& annotations, const Stmt& stmt) {
    if (annotations.erase(key)) return;
    std::vector<std::string> keys;
    for (const auto& entry : annotations.entries()) keys.push_back(entry.key);
    throw error("unknown-annotation", "`{}` has no annotation `{}`",
                stmt.as<For>() ? stmt.to<For>().var.name() : stmt.to<Block>().name, key)
        .at(edit.locate(stmt))
        .note(keys.empty() ? "it has none at all" : "it has " + listNames(keys))
        .help(suggestName(key, keys));
  });
}

}  // namespace tirc

// Tells from its spellings which TVM release a file was written for.

#include <algorithm>

#include "llvm/ADT/StringRef.h"
#include "tirc/ir/text/parser.h"
#include "tirc/ir/text/reader.h"

namespace tirc {
namespace {

constexpr int kFirstRelease = 9;
constexpr int kOldestGeneration = 10;
constexpr int kMiddleGeneration = 19;

using python::Node;
using python::Syntax;

struct Evidence {
  /// The release that the newest spelling so far is written as; 0 if nothing has told.
  int release = 0;
  bool hasOldestSpelling = false;
  bool hasBlock = false;
  bool hasSBlock = false;

  void needs(int known) { release = std::max(release, known); }

  void addName(std::string_view name) {
    if (name == "block") hasBlock = true;
    if (name == "sblock") hasSBlock = true;
    if (name.starts_with("sblock")) needs(24);
    if (name == "masked_load" || name == "masked_store" || name == "ptx_legacy") needs(27);
    if (name == "var" || name == "preflattened_buffer") hasOldestSpelling = true;
  }

  void add(const Node& node) {
    switch (node.kind) {
      case Syntax::Attribute: addName(node.text); break;
      case Syntax::Keyword: needs(node.text == "s_tir" ? 26 : 0); break;
      case Syntax::String:
        needs(node.text.starts_with("tirx.") || node.text.ends_with(".tirx") ? 24 : 0);
        break;
      case Syntax::Subscript: hasOldestSpelling = hasOldestSpelling || node[0].text == "Buffer"; break;
      case Syntax::Call:
        if (node[0].text == "TypeVar") needs(27);
        if (node[0].text == "Buffer" || node[0].text == "Cast") needs(kMiddleGeneration);
        break;
      case Syntax::Annotated:
        needs((node[1].kind == Syntax::Subscript ? node[1][0] : node[1]).text == "let" ? 26 : 0);
        break;
      case Syntax::Def:
        if (!node[3].children.empty()) needs(27);
        // A schedule's spellings say nothing about the kernel's.
        if (node.text == "schedule" && node[0].children.empty()) return;
        break;
      default: break;
    }
    for (const Node* child : node.children) {
      if (child) add(*child);
    }
  }
};

}  // namespace

python::Conventions python::detectConventions(const Tree& tree) {
  Evidence evidence;
  evidence.add(*tree.root);
  for (Span comment : tree.comments) {
    if (tree.textOf(comment).starts_with("# from tvm.script import tirx") && !evidence.hasBlock)
      evidence.needs(24);
  }
  if (evidence.release == 0)
    evidence.release = evidence.hasOldestSpelling ? kOldestGeneration : kMiddleGeneration;
  return {{evidence.release}, evidence.release < 24 || (evidence.hasBlock && !evidence.hasSBlock)};
}

Dialect parseDialect(std::string_view version) {
  llvm::StringRef text = version;
  text.consume_front("v");
  int release = 0;
  if (!text.consume_front("0.") || text.split('.').first.getAsInteger(10, release) ||
      release < kFirstRelease) {
    throw error("unknown-dialect", "`{}` is not a TVM release that tirc writes", version)
        .help("name one from 0.9 on, such as 0.19 or 0.26");
  }
  return {release};
}

}  // namespace tirc

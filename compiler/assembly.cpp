#include "tirc/compiler/assembly.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <map>

namespace tirc {
namespace {

using llvm::StringRef;

/// A block starts at its label, or at a comment that stands for the label if nothing jumps there.
bool startsBlock(StringRef line) {
  return line.starts_with(".LBB") || line.starts_with(".Lfunc_end") || line.ltrim("#/ ").starts_with("%bb.");
}

std::vector<StringRef> basicBlocks(StringRef assembly) {
  std::vector<StringRef> blocks;
  const char* begin = assembly.begin();
  for (const StringRef line : llvm::split(assembly, '\n')) {
    if (!startsBlock(line)) continue;
    blocks.emplace_back(begin, line.begin() - begin);
    begin = line.begin();
  }
  return blocks;
}

StringRef wordAfter(StringRef text, StringRef marker) {
  return text.split(marker).second.take_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
}

}  // namespace

std::vector<InnerLoop> innermostLoops(std::string_view assembly) {
  const std::vector<StringRef> blocks = basicBlocks(assembly);
  std::map<StringRef, InnerLoop> byHeader;
  for (const StringRef block : blocks) {
    const StringRef depth = wordAfter(block, "Inner Loop Header: Depth=");
    if (!depth.empty()) depth.getAsInteger(10, byHeader[wordAfter(block, ".L")].depth);
  }
  for (const StringRef block : blocks) {
    const auto found =
        byHeader.find(wordAfter(block, block.contains("Loop Header: Depth=") ? ".L" : "in Loop: Header="));
    if (found == byHeader.end()) continue;
    InnerLoop& loop = found->second;
    for (const StringRef line : llvm::split(block, '\n')) {
      const StringRef content = line.trim();
      const bool isComment = content.starts_with("#") || content.starts_with("//");
      loop.spills += content.ends_with("Spill") || content.ends_with("Reload");
      if (content.empty() || isComment || content.starts_with(".p2align")) continue;
      loop.instructions += llvm::isAlpha(content[0]);
      loop.text += (startsBlock(line) ? line.split(':').first.str() + ':' : line.str()) + '\n';
    }
  }
  std::vector<InnerLoop> loops;
  for (auto& [header, loop] : byHeader) loops.push_back(std::move(loop));
  llvm::sort(loops, [](const InnerLoop& a, const InnerLoop& b) {
    return std::tie(b.depth, b.instructions, a.text) < std::tie(a.depth, a.instructions, b.text);
  });
  return loops;
}

}  // namespace tirc

#include "tirc/compiler/check/patterns.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/FileCheck/FileCheck.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/SourceMgr.h>

#include "tirc/compiler/io/files.h"

namespace tirc {
namespace {

/// A line of a file without its indent. FileCheck's columns count in text whose spaces it has collapsed.
Location lineOf(const Source& source, int number) {
  for (const llvm::StringRef line : llvm::split(source->text, '\n')) {
    if (--number != 0) continue;
    const llvm::StringRef content = line.trim();
    const auto begin = static_cast<uint32_t>(content.data() - source->text.data());
    return {source, {begin, begin + static_cast<uint32_t>(content.size())}};
  }
  return {};
}

}  // namespace

void matchPatterns(const Source& patterns, std::string_view prefix, const std::string& text,
                   const std::string& name) {
  std::vector<llvm::SMDiagnostic> findings;
  llvm::SourceMgr sources;
  sources.setDiagHandler([](const llvm::SMDiagnostic& finding,
                            void* list) { static_cast<decltype(findings)*>(list)->push_back(finding); },
                         &findings);
  llvm::FileCheck checker({.CheckPrefixes = {prefix}, .AllowEmptyInput = true});
  checker.ValidateCheckPrefixes();
  const auto add = [&](const std::string& contents, const std::string& path) {
    llvm::SmallString<0> canonical;
    const llvm::StringRef collapsed =
        checker.CanonicalizeFile(*llvm::MemoryBuffer::getMemBuffer(contents), canonical);
    return sources
        .getMemoryBuffer(
            sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(collapsed, path), {}))
        ->getBuffer();
  };
  const bool isMalformed = checker.readCheckFile(sources, add(patterns->text, patterns->path));
  if (!isMalformed && checker.checkInput(sources, add(text, name))) return;

  const Source input = textSource(name, text);
  const std::string message = findings.empty() ? "a pattern is malformed" : findings[0].getMessage().str();
  Error failure = error("pattern-mismatch", "{}", message);
  for (size_t i = 0; i < findings.size(); ++i) {
    const llvm::SMDiagnostic& finding = findings[i];
    failure.diagnostic().labels.push_back(
        {lineOf(finding.getFilename() == name ? input : patterns, finding.getLineNo()),
         i == 0 ? "" : finding.getMessage().str()});
  }
  throw std::move(failure);
}

}  // namespace tirc

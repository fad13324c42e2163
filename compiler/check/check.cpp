#include "tirc/compiler/check/check.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <set>

#include "tirc/compiler/io/files.h"

namespace tirc {
namespace {

namespace fs = llvm::sys::fs;

std::set<std::string> findKernels(const std::vector<std::string>& paths) {
  std::set<std::string> files;
  for (const std::string& path : paths) {
    if (path == "-" || (fs::exists(path) && !fs::is_directory(path))) {
      files.insert(path);
      continue;
    }
    bool isEmpty = true;
    std::error_code status;
    for (fs::recursive_directory_iterator entry(path, status, /*follow_symlinks=*/false), end;
         entry != end && !status; entry.increment(status)) {
      if (llvm::sys::path::filename(entry->path()).starts_with(".")) {
        entry.no_push();
      } else if (extensionOf(entry->path()) == ".tir" && !fs::is_directory(entry->path())) {
        files.insert(entry->path());
        isEmpty = false;
      }
    }
    if (status) throw error("file-read", "cannot read {}: {}", path, status.message());
    if (isEmpty) throw error("nothing-to-check", "there is no .tir file in {}", path);
  }
  return files;
}

void recordFailure(const Diagnostic& diagnostic, CheckResult& result) {
  result.failure = diagnostic.message;
  result.details = diagnostic.render();
  for (const auto& [location, text] : diagnostic.labels) {
    if (!location || location.source->path != result.path) continue;
    result.line = 1 + static_cast<int>(
                          llvm::StringRef(location.source->text).take_front(location.span.begin).count('\n'));
    return;
  }
}

/// A child's answer is these fields, with a zero byte after each but the last.
std::string encode(const CheckResult& result) {
  return fmt::format("{1}{0}{2}{0}{3}{0}{4}", '\0', result.line, result.note,
                     llvm::StringRef(result.failure).split('\0').first.str(), result.details);
}

void decode(llvm::StringRef answer, CheckResult& result) {
  llvm::SmallVector<llvm::StringRef, 4> fields;
  answer.split(fields, '\0', 3);
  fields.resize(4);
  fields[0].getAsInteger(10, result.line);
  result.note = fields[1];
  result.failure = fields[2];
  result.details = fields[3];
}

class Checker {
 public:
  explicit Checker(const CheckOptions& options) : options_(options) {}

  void addFile(const std::string& path) {
    std::vector<CaseText> texts;
    attempt({.path = path, .name = path}, [&] { texts = splitCases(readSource(path)); });
    for (size_t number = 0; number < texts.size(); ++number) {
      const CaseText& text = texts[number];
      const bool isAlone = texts.size() == 1;
      const CheckResult result{path, text.line, isAlone ? path : fmt::format("{}:{}", path, text.line)};
      attempt(result, [&] {
        addCase(text.source, result,
                withoutExtension(path) + (isAlone ? "" : fmt::format(".{}", number + 1)));
      });
    }
  }

  std::vector<CheckResult> run() && {
    size_t done = results_.size() - cases_.size();
    const auto job = [&](size_t number) {
      CheckResult result = results_[cases_[number].first];
      try {
        result.note = runCase(cases_[number].second, options_.cases);
      } catch (const Error& failure) {
        recordFailure(failure.diagnostic(), result);
      } catch (const std::exception& bug) {
        recordFailure(error("crashed", "tirc failed on {}: {}", result.name, bug.what()).diagnostic(),
                      result);
      }
      return encode(result);
    };
    runInChildren(cases_.size(), options_.limits, job, [&](size_t number, const ChildResult& child) {
      CheckResult& result = results_[cases_[number].first];
      result.seconds = child.seconds;
      if (child.mishap.empty()) {
        decode(child.answer, result);
      } else {
        recordFailure(error("crashed", "checking {} {}", result.name, child.mishap).diagnostic(), result);
      }
      if (!result.passed()) result.details += child.output;
      if (options_.progress) options_.progress(++done, results_.size(), result);
    });
    return std::move(results_);
  }

 private:
  /// A file that cannot even be planned is a failed case, and the others still run.
  void attempt(CheckResult result, Callback<void()> plan) {
    try {
      plan();
    } catch (const Error& failure) {
      recordFailure(failure.diagnostic(), result);
      results_.push_back(std::move(result));
    }
  }

  void addCase(const Source& source, const CheckResult& result, const std::string& stem) {
    const Directives directives = readDirectives(source);
    std::vector<std::string> targets = directives.targets;
    for (const std::string& target : options_.targets) {
      if (!llvm::is_contained(targets, target)) targets.push_back(target);
    }
    if (targets.empty()) targets = {"host"};
    for (const std::string& target : targets) {
      CheckCase subject{source, directives, target, stem + (target == "host" ? "" : "." + target)};
      // What a file expects of the targets that it names says nothing about another one.
      if (!directives.targets.empty() && !llvm::is_contained(directives.targets, target)) {
        if (!directives.expectedError.empty() || directives.hasErrorPatterns) continue;
        subject.directives.hasPatterns = subject.directives.hasGolden = {};
        subject.directives.budgets.clear();
      }
      cases_.emplace_back(results_.size(), std::move(subject));
      results_.push_back(result);
      if (target != "host" || targets.size() > 1) results_.back().name += fmt::format(" [{}]", target);
    }
  }

  const CheckOptions& options_;
  std::vector<CheckResult> results_;
  /// Each with the position of its result.
  std::vector<std::pair<size_t, CheckCase>> cases_;
};

}  // namespace

std::vector<CheckResult> checkFiles(const std::vector<std::string>& paths, const CheckOptions& options) {
  Checker checker(options);
  for (const std::string& path : findKernels(paths)) checker.addFile(path);
  return std::move(checker).run();
}

}  // namespace tirc

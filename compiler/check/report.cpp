#include <fmt/core.h>

#include <algorithm>

#include "tirc/compiler/check/check.h"
#include "tirc/compiler/io/markup.h"

namespace tirc {
namespace {

int64_t failuresIn(const std::vector<CheckResult>& results) {
  return std::count_if(results.begin(), results.end(),
                       [](const CheckResult& result) { return !result.passed(); });
}

std::string junitReport(const std::vector<CheckResult>& results) {
  std::string cases;
  double seconds = 0;
  for (const CheckResult& result : results) {
    seconds += result.seconds;
    cases += fmt::format(R"(    <testcase name="{0}" classname="{1}" file="{1}" line="{2}" time="{3:.3f}">)",
                         escapeMarkup(result.name), escapeMarkup(result.path), result.line, result.seconds);
    if (!result.passed())
      cases += fmt::format(R"(<failure message="{}">{}</failure>)", escapeMarkup(result.failure),
                           escapeMarkup(result.details));
    if (!result.note.empty()) cases += fmt::format("<system-out>{}</system-out>", escapeMarkup(result.note));
    cases += "</testcase>\n";
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="tirc check" tests="{}" failures="{}" errors="0" time="{:.3f}">
{}  </testsuite>
</testsuites>
)",
                     results.size(), failuresIn(results), seconds, cases);
}

/// In a workflow command, `special` characters are percent-encoded.
std::string escapeCommand(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char c : text)
    escaped += special.find(c) == std::string_view::npos ? std::string(1, c)
                                                         : fmt::format("%{:02X}", static_cast<int>(c));
  return escaped;
}

std::string annotation(const CheckResult& result) {
  constexpr std::string_view kInData = "%\r\n";
  constexpr std::string_view kInProperty = "%\r\n:,";
  return fmt::format("::{} file={},line={},title={}::{}\n", result.passed() ? "notice" : "error",
                     escapeCommand(result.path, kInProperty), result.line,
                     escapeCommand(result.name, kInProperty),
                     escapeCommand(result.passed() ? result.note : result.details, kInData));
}

}  // namespace

std::string summarize(const std::vector<CheckResult>& results) {
  return fmt::format("{} passed, {} failed", std::ssize(results) - failuresIn(results), failuresIn(results));
}

std::string formatReport(const std::vector<CheckResult>& results, ReportFormat format) {
  if (format == ReportFormat::JUnit) return junitReport(results);
  std::string report;
  for (const CheckResult& result : results) {
    if (result.passed() && result.note.empty()) continue;
    if (format == ReportFormat::GitHub) {
      report += annotation(result);
    } else {
      report += result.passed() ? fmt::format("NOTE {}: {}\n", result.name, result.note)
                                : fmt::format("FAIL {}\n{}\n", result.name, result.details);
    }
  }
  return report + summarize(results) + '\n';
}

}  // namespace tirc

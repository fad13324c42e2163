// Each example under docs/primitives is a kernel with its schedule, and then a fence that starts `# after`.
// With TIRC_UPDATE_DOCS set, the second is rewritten instead of being checked.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/catch.h"
#include "tirc/ir/equality.h"
#include "tirc/ir/text/parser.h"
#include "tirc/ir/text/printer.h"
#include "tirc/schedule/registry.h"
#include "tirc/schedule/replay.h"

namespace tirc {
namespace {

const std::string kOpening = "```python\n";
const std::string kAfter = kOpening + "# after\n";

std::string readPage(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::string fenceAt(const std::string& page, size_t begin) {
  return page.substr(begin, page.find("```", begin) - begin);
}

/// Returns the page as it should be.
std::string checkExamples(const std::filesystem::path& path, bool updates) {
  std::string page = readPage(path);
  for (size_t at = page.find(kAfter); at != std::string::npos; at = page.find(kAfter, at + 1)) {
    std::string before = fenceAt(page, page.rfind(kOpening, at - 1) + kOpening.size());
    std::string after = fenceAt(page, at + kAfter.size());
    INFO(path.string() << "\n" << before);
    auto source = std::make_shared<const SourceFile>(SourceFile{path.string(), before});
    Module module = parseModule(source);
    Schedule schedule(module.select(), module.intrinsics);
    applySchedule(schedule, source);
    if (updates) {
      std::string printed = printFunction(schedule.function(), module.dialect);
      page.replace(at + kAfter.size(), after.size(), printed.substr(printed.find('@')));
    } else {
      CHECK(firstDifference(schedule.function(), parseFunction(after)).empty());
    }
  }
  return page;
}

}  // namespace

TEST_CASE("the examples of the primitives show what they do", "[docs]") {
  bool updates = std::getenv("TIRC_UPDATE_DOCS") != nullptr;
  std::string pages;
  for (const auto& entry : std::filesystem::directory_iterator("docs/primitives")) {
    std::string page = checkExamples(entry.path(), updates);
    if (updates) std::ofstream(entry.path()) << page;
    pages += page;
  }
  std::string index = readPage("docs/primitives.md");
  for (const Primitive& primitive : allPrimitives()) {
    std::string method(primitive.info->method);
    INFO(method);
    CHECK(bool{pages.find("\n## " + method + "\n") != std::string::npos});
    CHECK(bool{index.find("#" + method + ")") != std::string::npos});
  }
}

}  // namespace tirc

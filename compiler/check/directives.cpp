#include "tirc/compiler/check/directives.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "tirc/compiler/io/files.h"

namespace tirc {
namespace {

using llvm::StringRef;

constexpr std::array<std::string_view, 4> kStageNames{"parse", "schedule", "lower", "compile"};

std::vector<std::string> wordsOf(StringRef text) {
  llvm::SmallVector<StringRef> words;
  llvm::SplitString(text, words, " \t,");
  return {words.begin(), words.end()};
}

class DirectiveReader {
 public:
  Directives read(const Source& source) {
    for (const StringRef line : llvm::split(source->text, '\n')) {
      StringRef comment = line.trim();

      // Patterns may also follow code, which is where FileCheck looks for them too.
      if (const size_t pattern = comment.find("# CHECK-"); pattern != StringRef::npos)
        comment = comment.substr(pattern);
      const auto begin = static_cast<uint32_t>(comment.data() - source->text.data());
      here_ = {source, {begin, begin + static_cast<uint32_t>(comment.size())}};
      if (!comment.consume_front("#")) continue;
      const auto [key, value] = comment.ltrim().split(':');
      if (comment.contains(':') && key.size() > 2 && llvm::isUpper(key[0]) && key == key.upper() &&
          !key.contains(' '))
        apply(key, value.trim());
    }
    if (directives_.stopAfter == Stage::Parse) directives_.schedule = "none";
    if (!directives_.passes.empty() && lastNeeded_ > Stage::Lower)
      throw malformed("the result of `PASS` is not compiled, so this is never checked", neededAt_);
    if (directives_.stopAfter < lastNeeded_)
      throw malformed("`STOP-AFTER` stops before this can be checked", neededAt_);
    return std::move(directives_);
  }

 private:
  Error malformed(const std::string& why, const Location& where = {}) const {
    return error("bad-directive", "{}", why).at(where ? where : here_);
  }

  size_t choice(StringRef word, const std::array<std::string_view, 4>& names) const {
    const auto* found = llvm::find(names, std::string_view(word));
    if (found != names.end()) return found - names.begin();
    throw malformed(fmt::format("`{}` is not one of: {}", word.str(), fmt::join(names, ", ")))
        .help(suggestName(word, {names.begin(), names.end()}));
  }

  std::pair<std::string, std::string> assignment(StringRef text) const {
    const auto [name, value] = text.split('=');
    if (value.empty()) throw malformed(fmt::format("`{}` does not have the form NAME=VALUE", text.str()));
    return {name.trim().str(), value.trim().str()};
  }

  int64_t count(StringRef text) const {
    int64_t number = 0;
    if (text.getAsInteger(10, number) || number < 0)
      throw malformed(fmt::format("`{}` is not a whole number", text.str()));
    return number;
  }

  void need(Stage stage) {
    if (stage <= lastNeeded_) return;
    lastNeeded_ = stage;
    neededAt_ = here_;
  }

  void needListing(size_t listing) {
    need(std::array{Stage::Parse, Stage::Lower, Stage::Compile, Stage::Compile}[listing]);
  }

  bool applyPattern(StringRef key) {
    const auto isPattern = [&](std::string_view prefix) {
      StringRef suffix = key.take_until([](char c) { return c == '{'; });
      return suffix.consume_front(prefix) &&
             (suffix.starts_with("-COUNT-") ||
              llvm::is_contained({"", "-NEXT", "-SAME", "-NOT", "-DAG", "-LABEL", "-EMPTY"}, suffix));
    };
    for (size_t listing = 0; listing < kListingPrefixes.size(); ++listing) {
      if (!isPattern(kListingPrefixes[listing])) continue;
      needListing(listing);
      return directives_.hasPatterns[listing] = true;
    }
    directives_.hasErrorPatterns |= isPattern(kErrorPrefix);
    return isPattern(kErrorPrefix);
  }

  void applyWord(StringRef key, const std::string& word) {
    if (key == "TARGET") directives_.targets.push_back(word);
    if (key == "PASS") directives_.passes.push_back(word);
    if (key == "CONST") directives_.constants.push_back(word);
    if (key == "ARG") directives_.scalars.push_back(assignment(word));
    if (key == "GOLDEN") {
      directives_.hasGolden[choice(word, kListingNames)] = true;
      needListing(choice(word, kListingNames));
    }
    if (key == "BUDGET") {
      const auto [name, limit] = assignment(word);
      const size_t resource = choice(name == "scalarized-loops" ? kResourceNames[0] : name, kResourceNames);
      directives_.budgets.push_back({static_cast<Resource>(resource), count(limit), here_});
      need(std::array{Stage::Lower, Stage::Compile, Stage::Lower, Stage::Run}[resource]);
    }
  }

  void apply(StringRef key, StringRef value) {
    static const std::vector<std::string> kKeys{"TARGET", "PASS",         "CONST",      "ARG",    "GOLDEN",
                                                "BUDGET", "EXPECT-ERROR", "STOP-AFTER", "DEFINE", "SCHEDULE",
                                                "FUNC",   "DIALECT",      "THREADS"};
    if (applyPattern(key)) return;
    if (!llvm::is_contained(kKeys, key)) {
      const bool isNearMiss = llvm::any_of(
          kKeys, [&](StringRef known) { return known.size() > 4 && known.edit_distance(key) == 1; });
      if (!isNearMiss && !key.starts_with("CHECK") && !key.starts_with("EXPECT")) return;
      std::vector<std::string> known = kKeys;
      known.insert(known.end(), kListingPrefixes.begin(), kListingPrefixes.end());
      known.emplace_back(kErrorPrefix);
      throw malformed(fmt::format("`{}` is not a directive", key.str())).help(suggestName(key, known));
    }
    if (value.empty()) throw malformed(fmt::format("`{}` needs a value", key.str()));
    for (const std::string& word : wordsOf(value)) applyWord(key, word);
    if (key == "STOP-AFTER") directives_.stopAfter = static_cast<Stage>(choice(value, kStageNames));
    if (key == "DEFINE") directives_.defines.push_back(assignment(value));
    if (key == "SCHEDULE") directives_.schedule = value;
    if (key == "FUNC") directives_.function = value;
    if (key == "DIALECT") directives_.dialect = value;
    if (key == "THREADS") directives_.threads = static_cast<int>(std::min<int64_t>(count(value), 1024));
    if (key == "EXPECT-ERROR") {
      directives_.expectedError = value;
      directives_.expectedErrorAt = here_;
    }
  }

  Directives directives_;
  Location here_;
  Stage lastNeeded_ = Stage::Parse;
  Location neededAt_;
};

}  // namespace

std::vector<CaseText> splitCases(const Source& file) {
  std::vector<CaseText> cases;
  const StringRef text = file->text;
  const char* begin = text.begin();
  int firstLine = 1;
  int line = 1;
  bool hasContent = false;
  const auto finish = [&](const char* end) {
    if (hasContent)
      cases.push_back(
          {textSource(file->path, std::string(firstLine - 1, '\n').append(begin, end)), firstLine});
    hasContent = false;
  };
  for (const StringRef row : llvm::split(text, '\n')) {
    const StringRef content = row.trim();
    ++line;
    if (content != "# ---") {
      hasContent |= !content.empty() &&
                    (!content.starts_with("#") || content.contains("EXPECT-") || content.contains("CHECK-"));
      continue;
    }
    finish(row.begin());
    begin = std::min(row.end() + 1, text.end());
    firstLine = line;
  }
  finish(text.end());
  if (cases.empty()) cases.push_back({file});
  return cases;
}

Directives readDirectives(const Source& source) { return DirectiveReader().read(source); }

}  // namespace tirc

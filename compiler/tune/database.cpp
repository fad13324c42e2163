#include "tirc/compiler/tune/database.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/raw_ostream.h>
#include <sys/file.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "tirc/compiler/io/files.h"
#include "tirc/compiler/tune/fingerprint.h"
#include "tirc/schedule/replay.h"
#include "tirc/schedule/trace/history.h"

namespace tirc {
namespace {

using Json = nlohmann::ordered_json;

constexpr int64_t kMaxDatabaseBytes = int64_t{1} << 30;
constexpr int kMaxJsonDepth = 64;
constexpr llvm::StringLiteral kRecordStart = R"({"version":)";

TuningRecord recordOf(const Json& json) {
  TuningRecord record{.key = {json.at("kernel"), json.at("target"), json.at("threads"), json.at("constants")},
                      .name = json.at("name"),
                      .cpu = json.at("cpu"),
                      .choices = json.at("choices"),
                      .changes = json.at("changes"),
                      .cost = json.at("cost"),
                      .untunedCost = json.at("untuned_cost"),
                      .candidates = json.at("candidates"),
                      .trace = json.at("trace").dump()};
  for (const auto& argument : json.at("arguments").items())
    record.arguments.emplace_back(argument.key(), argument.value());
  return record;
}

/// The start of a record, perhaps with the zeros that a file system leaves after a loss of power.
bool isUnfinished(llvm::StringRef line) {
  line = line.trim('\0');
  return line.starts_with(kRecordStart) || kRecordStart.starts_with(line);
}

std::optional<TuningRecord> parseLine(llvm::StringRef line, const Location& where) {
  const auto refuse = [&](const std::string& why) {
    return error("bad-database", "{}", why).at({where.source, {where.span.begin, where.span.begin + 1}});
  };
  const auto isShallow = [](int depth, Json::parse_event_t, const Json&) { return depth < kMaxJsonDepth; };
  const Json json = Json::parse(line.begin(), line.end(), isShallow, /*allow_exceptions=*/false);
  if (json.is_discarded() && isUnfinished(line)) return std::nullopt;
  if (!json.is_object() || !json.contains("version")) {
    throw refuse("this line is not a record of a tuning database")
        .help(
            "`--db` takes the file that `tirc tune` writes, and `-s` takes traces and TVM's tuning records");
  }
  if (json["version"] != kDatabaseVersion) {
    throw refuse(fmt::format("this record has format version {}, and this tirc reads version {}",
                             json["version"].dump(), kDatabaseVersion));
  }
  try {
    return recordOf(json);
  } catch (const Json::exception& failure) {
    throw refuse(
        fmt::format("this record is damaged: {}", llvm::StringRef(failure.what()).split("] ").second.str()));
  }
}

/// Appends under an exclusive lock, which the system releases if the process dies.
void append(const std::string& path, std::string text) {
  const auto failure = [&](int code) {
    return error("file-write", "cannot write {}: {}", path, std::generic_category().message(code));
  };
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor < 0) throw failure(errno);
  const llvm::scope_exit closeFile([&] { close(descriptor); });
  while (flock(descriptor, LOCK_EX) != 0) {
    if (errno != EINTR) throw failure(errno);
  }
  const off_t size = lseek(descriptor, 0, SEEK_END);
  if (size < 0) throw failure(errno);
  if (text.empty()) return;
  char last = '\n';
  if (size > 0 && pread(descriptor, &last, 1, size - 1) < 0) throw failure(errno);
  if (last != '\n') text.insert(0, "\n");
  llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/false, /*unbuffered=*/true);
  stream << text;
  const int code = stream.error().value();
  stream.clear_error();
  if (code != 0 || fsync(descriptor) != 0) throw failure(code != 0 ? code : errno);
}

void requireFile(const std::string& path) {
  if (path == "-") throw error("bad-database", "a tuning database is a file, and cannot be standard input");
}

}  // namespace

TuningKey TuningKey::of(const Function& function, const Target& target, std::vector<size_t> constants) {
  llvm::sort(constants);
  constants.erase(llvm::unique(constants), constants.end());
  return {fingerprint(function), target.cpu, target.machine.threads, std::move(constants)};
}

std::string TuningRecord::toJson() const {
  Json values = Json::object();
  for (const auto& [argument, value] : arguments) values[argument] = value;
  const Json json{{"version", kDatabaseVersion},
                  {"name", name},
                  {"kernel", key.kernel},
                  {"target", key.target},
                  {"threads", key.threads},
                  {"constants", key.constants},
                  {"cpu", cpu},
                  {"arguments", values},
                  {"unit", cpu.empty() ? "packets" : "us"},
                  {"cost", cost},
                  {"untuned_cost", untunedCost},
                  {"candidates", candidates},
                  {"choices", choices},
                  {"changes", changes},
                  {"trace", Json::parse(trace)}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string TuningRecord::summary() const {
  const auto amount = [&](double value) {
    return cpu.empty() ? fmt::format("{:.0f} packets", value) : fmt::format("{:.2f} us", value);
  };
  const std::string tried = fmt::format("{} candidate{}", candidates, candidates == 1 ? "" : "s");
  if (choices.empty()) return fmt::format("the untuned plan stands at {}, after {}\n", amount(cost), tried);
  std::string text = fmt::format("{:.2f}x the untuned speed: {} against {}, after {}\n", untunedCost / cost,
                                 amount(cost), amount(untunedCost), tried);
  for (const std::string& change : changes) text += fmt::format("  {}\n", change);
  return text;
}

void TuningRecord::applyTo(Schedule& schedule) const {
  Json json = Json::parse(trace);
  if (json.is_array() && !json.empty() && json[0].is_array()) {
    for (Json& step : json[0]) {
      const bool namesFunction = step.is_array() && step.size() > 2 && step[0].is_string() &&
                                 currentKind(step[0].get<std::string>()) == currentKind("GetBlock") &&
                                 step[2].is_array() && step[2].size() == 2;
      if (namesFunction) step[2][1] = schedule.function().name;
    }
  }
  applySchedule(schedule, textSource("<record>.json", json.dump()));
}

const std::string& cpuModel() {
  static const std::string model = [] {
    // A virtual machine may give several generations one name, so the numbers follow it.
    std::map<llvm::StringRef, llvm::StringRef> fields;
    const auto file = llvm::MemoryBuffer::getFileAsStream("/proc/cpuinfo");
    if (!file) throw error("file-read", "cannot read /proc/cpuinfo: {}", file.getError().message());
    for (const llvm::StringRef line : llvm::split((*file)->getBuffer(), '\n'))
      fields.try_emplace(line.split(':').first.trim(), line.split(':').second.trim());
    return fmt::format("{} (family {}, model {})", fields["model name"].str(), fields["cpu family"].str(),
                       fields["model"].str());
  }();
  return model;
}

std::vector<TuningRecord> parseRecords(const Source& source) {
  llvm::StringRef text = source->text;
  text.consume_front("\xEF\xBB\xBF");
  std::vector<TuningRecord> records;
  for (const llvm::StringRef line : llvm::split(text, '\n')) {
    const auto begin = static_cast<uint32_t>(line.data() - source->text.data());
    if (std::optional<TuningRecord> record = parseLine(line.trim(), {source, {begin, begin}}))
      records.push_back(std::move(*record));
  }
  return records;
}

std::vector<TuningRecord> readRecords(const std::string& path) {
  requireFile(path);
  return parseRecords(std::make_shared<const SourceFile>(path, readFile(path, kMaxDatabaseBytes)));
}

std::vector<TuningRecord> openDatabase(const std::string& path) {
  requireFile(path);
  append(path, "");
  return readRecords(path);
}

void appendRecord(const std::string& path, const TuningRecord& record) {
  append(path, record.toJson() + '\n');
}

const TuningRecord* findRecord(const std::vector<TuningRecord>& records, const TuningKey& key) {
  const TuningRecord* foreign = nullptr;
  for (const TuningRecord& record : llvm::reverse(records)) {
    if (record.key != key) continue;
    if (record.cpu.empty() || record.cpu == cpuModel()) return &record;
    if (foreign == nullptr) foreign = &record;
  }
  return foreign;
}

}  // namespace tirc

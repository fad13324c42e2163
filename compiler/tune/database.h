#pragma once

// The results of tuning, as a file of JSON Lines that is only ever appended to. docs/tuning.md has the
// format.

#include <string>
#include <vector>

#include "tirc/codegen/target.h"
#include "tirc/compiler/run/arguments.h"
#include "tirc/schedule/schedule.h"

namespace tirc {

inline constexpr int kDatabaseVersion = 1;

/// What a schedule was tuned for.
struct TuningKey {
  std::string kernel;
  std::string target;
  int threads = 0;
  std::vector<size_t> constants;

  static TuningKey of(const Function& function, const Target& target, std::vector<size_t> constants);
  friend bool operator==(const TuningKey&, const TuningKey&) = default;
};

struct TuningRecord {
  TuningKey key;
  /// For people.
  std::string name;
  /// The model of the processor that took the timings; empty for packets, which are the same everywhere.
  std::string cpu;
  Scalars arguments;
  /// For `AutoOptions`; empty if nothing beat the untuned plan. `changes` says the same in words.
  std::vector<size_t> choices;
  std::vector<std::string> changes;
  /// Microseconds, or packets.
  double cost = 0;
  double untunedCost = 0;
  int candidates = 0;
  /// In JSON, for the function as it stands alone.
  std::string trace;

  /// One line, without its end.
  std::string toJson() const;
  std::string summary() const;
  /// Replays the trace on the function that the schedule works on.
  void applyTo(Schedule& schedule) const;
};

/// The model of this machine's processor.
const std::string& cpuModel();

/// Passes over a line that a killed writer left unfinished, and refuses anything else that is no record.
std::vector<TuningRecord> parseRecords(const Source& source);
std::vector<TuningRecord> readRecords(const std::string& path);
/// The same, but creates the file if there is none, and refuses one that cannot be appended to.
std::vector<TuningRecord> openDatabase(const std::string& path);
/// Safe against other writers, and on disk when it returns.
void appendRecord(const std::string& path, const TuningRecord& record);

/// The key's last record from this model of processor, or else its last from any; null if it has none. Costs
/// play no part, since those of two machines say nothing about each other.
const TuningRecord* findRecord(const std::vector<TuningRecord>& records, const TuningKey& key);

}  // namespace tirc

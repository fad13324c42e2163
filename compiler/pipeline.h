#pragma once

// From the text of a kernel to its scheduled form, which everything else starts from.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tirc/codegen/target.h"
#include "tirc/ir/text/parser.h"
#include "tirc/schedule/replay.h"

namespace tirc {

/// The name of the target that runs kernels in the reference interpreter.
inline constexpr std::string_view kInterpreterTarget = "interp";

inline constexpr int kMaxThreads = 1024;

struct TargetChoice {
  std::string name = "host";
  /// 0 leaves the number to OpenMP.
  int threads = 0;

  bool interprets() const { return name == kInterpreterTarget; }
  /// The interpreter runs what was planned for the host.
  Target resolve() const { return Target::parse(interprets() ? "host" : name).withThreads(threads); }
};

enum class ScheduleChoice : uint8_t {
  /// The scripts if there are any, or else the file's own schedule, or else Auto.
  Default,
  /// Leaves alone a function that is already scheduled.
  Auto,
  None,
};

struct ProgramOptions {
  python::Defines defines;
  /// Empty for the only function, or `main`; what can work on a whole module then does.
  std::string function;
  /// For printing. The default is the input's.
  std::optional<Dialect> dialect;
  ScheduleChoice schedule = ScheduleChoice::Default;
  /// Traces and scripts, applied in order after whatever `schedule` says.
  std::vector<Source> scripts;
  ReplayOptions replay;
  TargetChoice target;
  /// The names or positions of parameters whose values are the same in every call.
  std::vector<std::string> constants;
  /// The path of a tuning database. Its record of a kernel, if it has one, takes the auto-scheduler's place.
  std::string database;
  /// Takes a line for each choice that the auto-scheduler makes.
  std::function<void(const std::string&)> explain;

  /// Takes `auto`, `none`, or the path of a trace or script.
  void chooseSchedule(const std::string& choice);
};

/// The kernels of one file, before and after scheduling.
class Program {
 public:
  Program(const Source& source, const ProgramOptions& options);
  Program(Module module, const ProgramOptions& options);

  const Module& module() const { return module_; }
  const Schedule& schedule() const { return schedule_; }
  const ProgramOptions& options() const { return options_; }

  /// The position of the one function to run. Refuses a module in which none stands out.
  size_t selected() const;
  /// The function that the options name, or else all of them.
  std::vector<size_t> chosen() const;
  const Function& original(size_t function) const { return module_.functions[function]; }
  const Function& scheduled(size_t function) const { return schedule_.functions()[function]; }
  /// The positions of a function's constant parameters.
  std::vector<size_t> constants(size_t function) const;

  /// The scheduled module, marked so that reading it again does not schedule it again.
  std::string print() const;
  /// Other functions in this module's form and dialect, marked likewise.
  std::string print(std::vector<Function> functions) const;
  /// The trace in its JSON or Python form.
  std::string printTrace(bool asPython, bool forTvm = false) const;

  /// Takes a step's number from 1, its Python form, and the module as printed before and after it.
  using StepObserver =
      std::function<void(size_t, const std::string&, const std::string&, const std::string&)>;
  /// Replays the trace on the original functions.
  void forEachStep(const StepObserver& observe) const;

 private:
  void autoScheduleChosen();

  ProgramOptions options_;
  Module module_;
  Schedule schedule_;
};

/// A schedule of the module's functions that has no steps yet.
Schedule scheduleOf(const Module& module);
/// Whether the function has a loop that is not serial, or is marked as scheduled.
bool isScheduled(const Function& function);
/// The positions of the named parameters. Refuses one that cannot be a constant operand.
std::vector<size_t> constantParameters(const Function& function, const std::vector<std::string>& names);

/// Parses, verifies and prints a file, with its own schedule kept as text. `destination` is where the text
/// will be written: the file itself is refused if something in it would be lost.
std::string formatFile(const Source& source, const ProgramOptions& options,
                       const std::string& destination = {});

}  // namespace tirc

// What `tirc.tune` needs: records as lines of JSON, and the tuner for a process that does nothing else.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>
#include <sys/prctl.h>

#include <csignal>

#include "binding.h"
#include "tirc/compiler/io/files.h"
#include "tirc/compiler/tune/tune.h"

namespace tirc::binding {
namespace {

std::vector<TuningRecord> recordsIn(const std::string& lines) {
  return parseRecords(textSource("<records>", lines));
}

/// The lines of each kernel's records, for any target, since a worker's `host` is not known here.
std::vector<std::string> earlierRecords(const std::string& path, const std::vector<PrimFunc>& functions,
                                        const ProgramOptions& options) {
  return raising(kArgumentError, [&] {
    std::vector<std::string> kernels;
    for (const PrimFunc& function : functions)
      kernels.push_back(tuningKey(Program(function, options)).kernel);
    std::vector<std::string> lines(kernels.size());
    for (const TuningRecord& record : path.empty() ? std::vector<TuningRecord>{} : openDatabase(path)) {
      for (size_t i = 0; i < kernels.size(); ++i)
        lines[i] += kernels[i] == record.key.kernel ? record.toJson() + '\n' : "";
    }
    return lines;
  });
}

std::string tuneHere(const Module& module, const ProgramOptions& program, double seconds, double timeLimit,
                     const Scalars& scalars, std::pair<size_t, size_t> share, const std::string& earlier,
                     bool showsProgress) {
  // A worker that is killed takes its search with it.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  return raising(kCompileError, [&] {
    TuneOptions options{seconds, timeLimit, scalars, {share.first, share.second}, recordsIn(earlier)};
    options.interrupt = &catchInterrupts();
    if (showsProgress)
      options.progress = [&](const TuneProgress& progress) { showTuneProgress(progress, seconds); };
    const TuningRecord record = tune(Program(module, program), options);
    if (showsProgress) showTuneProgress({}, seconds);
    return record.toJson();
  });
}

}  // namespace

void bindTuning(nb::module_& scope) {
  scope.def("earlier_records", earlierRecords, "path"_a, "functions"_a, "options"_a);
  scope.def("tune_here", tuneHere, "module"_a, "options"_a, "seconds"_a, "time_limit"_a, "scalars"_a,
            "share"_a, "earlier"_a, "shows_progress"_a);
  scope.def(
      "append_record",
      [](const std::string& path, const std::string& line) {
        raising(kArgumentError, [&] { appendRecord(path, recordsIn(line).at(0)); });
      },
      "path"_a, "line"_a);
  scope.def(
      "summarize_record", [](const std::string& line) { return recordsIn(line).at(0).summary(); }, "line"_a);
  scope.def(
      "parse_seconds",
      [](const std::string& text) { return raising(kArgumentError, [&] { return parseSeconds(text); }); },
      "text"_a);
}

}  // namespace tirc::binding

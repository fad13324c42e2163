#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "request.h"
#include "tirc/compiler/build.h"
#include "tirc/compiler/check/check.h"
#include "tirc/compiler/explain/explanation.h"
#include "tirc/compiler/io/diff.h"
#include "tirc/compiler/io/numpy.h"
#include "tirc/compiler/layout_conversion.h"
#include "tirc/compiler/run/bench.h"
#include "tirc/compiler/run/seeded.h"
#include "tirc/compiler/tune/tune.h"
#include "tirc/compiler/verify.h"
#include "tirc/schedule/registry.h"

namespace tirc::command {
namespace {

void say(const std::string& line) { std::fputs((line + '\n').c_str(), stderr); }

ExitStatus deliver(const Request& request, std::string text) {
  writeFile(request.output, std::move(text));
  return ExitStatus::Done;
}

Scalars assignments(const std::vector<std::string>& words, std::string_view option) {
  Scalars pairs;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos || equals == 0)
      throw UsageError(fmt::format("{} takes NAME=VALUE, not `{}`", option, word));
    pairs.emplace_back(word.substr(0, equals), word.substr(equals + 1));
  }
  return pairs;
}

std::vector<ArrayFile> arrayFiles(const std::vector<std::string>& words, std::string_view option) {
  std::vector<ArrayFile> files;
  for (const std::string& word : words) {
    const ArrayFile& file = files.emplace_back(ArrayFile::parse(word));
    if (file.path.empty() || (file.parameter.empty() && extensionOf(file.path) != ".npz"))
      throw UsageError(fmt::format("{} takes PARAMETER=FILE or an .npz file, not `{}`", option, word));
  }
  return files;
}

void requireTarget(const Request& request, const std::string& name) {
  if (name == kInterpreterTarget && request.command != runCommand)
    throw UsageError("`--target interp` is for `tirc run` only");
  if (name != "host") TargetChoice{name}.resolve();
}

ProgramOptions programOptions(const Request& request) {
  requireTarget(request, request.target);
  if (request.kernel == "-" && request.schedule == "-")
    throw UsageError("standard input can hold the kernel or the schedule, but not both");
  ProgramOptions options{.defines = assignments(request.defines, "-D"),
                         .function = request.function,
                         .target = {request.target, request.threads},
                         .constants = request.constants,
                         .database = request.database};
  if (!request.dialect.empty()) options.dialect = parseDialect(request.dialect);
  if (!request.expressions.empty())
    options.scripts = {textSource("<-e>", fmt::to_string(fmt::join(request.expressions, "\n")))};
  if (!request.schedule.empty()) {
    options.chooseSchedule(request.schedule);
  } else if (!request.passes.empty()) {
    options.schedule = ScheduleChoice::None;
  }
  if (request.upto >= 0) options.replay.upto = request.upto;
  if (request.workload >= 0) options.replay.workload = request.workload;
  options.replay.print = say;
  return options;
}

Source readKernel(const Request& request) {
  for (const std::string& path : {request.output, request.trace}) {
    if (isSameFile(path, request.kernel))
      throw error("would-lose-text", "the result would overwrite the kernel's own file, {}", path);
    if (!path.empty() && (path == request.database || isSameFile(path, request.database)))
      throw error("would-lose-text", "the result would overwrite the tuning database, {}", path);
  }
  return readSource(request.kernel);
}

Program loadProgram(const Request& request) {
  const ProgramOptions options = programOptions(request);
  return {readKernel(request), options};
}

Executable compile(const Program& program) {
  Executable executable(program);
  for (const std::string& caveat : executable.caveats()) say("note: " + caveat);
  return executable;
}

ArgumentBinder givenArguments(const Request& request, const Function& function) {
  ArgumentBinder binder(function);
  binder.setScalars(assignments(request.scalars, "--arg"));
  readInputs(function, arrayFiles(request.inputs, "--in"), binder);
  return binder;
}

std::string describeSteps(const Program& program, bool colour) {
  std::string text;
  program.forEachStep(
      [&](size_t number, const std::string& step, const std::string& before, const std::string& after) {
        text += fmt::format("# step {}: {}\n{}", number, step, unifiedDiff(before, after, colour));
      });
  return text;
}

void showProgress(size_t done, size_t total, const CheckResult& /*latest*/) {
  std::fputs(done < total ? fmt::format("\rchecking {} of {}", done + 1, total).c_str() : "\r\x1b[K", stderr);
}

}  // namespace

ExitStatus formatCommand(const Request& request) {
  const ProgramOptions options = programOptions(request);
  return deliver(request, formatFile(readSource(request.kernel), options, request.output));
}

ExitStatus scheduleCommand(const Request& request) {
  const Program program = loadProgram(request);
  OutputFiles files;
  if (!request.trace.empty())
    files.add(request.trace,
              program.printTrace(extensionOf(request.trace) == ".py", request.traceFormat == "tvm"));
  if (request.showsSteps) files.add("-", describeSteps(program, usesColour(STDOUT_FILENO)) + '\n');
  files.add(request.output, program.print());
  files.commit();
  return ExitStatus::Done;
}

ExitStatus lowerCommand(const Request& request) {
  const Program program = loadProgram(request);
  return deliver(
      request, program.print(request.passes.empty() ? lowerProgram(program, {.stopAfter = request.stopAfter})
                                                    : runPasses(program, request.passes)));
}

ExitStatus buildCommand(const Request& request) {
  const std::optional<ArtifactKind> kind = artifactKindOf(request.output);
  if (!kind)
    throw UsageError(
        fmt::format("the name after -o must end in .so, .o, .s or .ll, unlike `{}`", request.output));
  BuildResult result = buildProgram(loadProgram(request), *kind, request.symbol);
  OutputFiles files;
  files.add(request.output, std::move(result.artifact));
  if (!result.header.empty()) files.add(withoutExtension(request.output) + ".h", std::move(result.header));
  files.commit();
  return ExitStatus::Done;
}

ExitStatus runCommand(const Request& request) {
  const std::vector<ArrayFile> outputs = arrayFiles(request.outputs, "--out");
  const Program program = loadProgram(request);
  const Function& function = program.scheduled(program.selected());
  const Arguments arguments = givenArguments(request, function).bind();
  compile(program).run(arguments);
  OutputFiles files;
  addOutputs(function, arguments, outputs, files);
  files.commit();
  if (outputs.empty()) say("note: the kernel ran; `--out NAME=FILE.npy` saves a result");
  return ExitStatus::Done;
}

ExitStatus verifyCommand(const Request& request) {
  VerifyOptions options{request.seed, assignments(request.scalars, "--arg"),
                        arrayFiles(request.inputs, "--in")};
  options.effort = static_cast<int64_t>(static_cast<double>(options.effort) * request.effort);
  const Program program = loadProgram(request);
  const size_t function = program.selected();
  return deliver(request,
                 fmt::format("ok: {}\n", verify(program.original(function), compile(program),
                                                program.schedule().parameterLayouts(function), options)
                                             .summary()));
}

ExitStatus benchCommand(const Request& request) {
  const Stopwatch watch;
  const Executable executable = compile(loadProgram(request));
  const double compileMilliseconds = watch.seconds() * 1e3;
  const Function& function = executable.signature();
  const Timing timing =
      measure(executable, seededArguments(function, givenArguments(request, function)), request.seconds);
  const int threads = TargetChoice{request.target, request.threads}.resolve().machine.threads;
  if (timing.packets) {
    return deliver(request, request.asJson ? fmt::format("{{\"packets\": {}, \"compile_ms\": {:.2f}}}\n",
                                                         *timing.packets, compileMilliseconds)
                                           : fmt::format("{} packets executed; compiled in {:.1f} ms\n",
                                                         *timing.packets, compileMilliseconds));
  }
  return deliver(
      request,
      fmt::format(
          fmt::runtime(
              request.asJson
                  ? R"({{"median_us": {:.4f}, "min_us": {:.4f}, "spread_percent": {:.1f}, "calls": {}, "threads": {}, "compile_ms": {:.2f}}})"
                  : "median {:.2f} us, least {:.2f} us, spread {:.1f}%, {} calls, threads: {}; compiled in "
                    "{:.1f} ms"),
          timing.medianMicroseconds, timing.leastMicroseconds, timing.spread * 100, timing.calls, threads,
          compileMilliseconds) +
          '\n');
}

ExitStatus tuneCommand(const Request& request) {
  TuneOptions options{.timeLimit = request.timeout, .scalars = assignments(request.scalars, "--arg")};
  try {
    options.seconds = parseSeconds(request.budget);
  } catch (const Error& refusal) {
    throw UsageError(fmt::format("--budget: {}", refusal.what()));
  }
  ProgramOptions plain = programOptions(request);
  plain.schedule = ScheduleChoice::None;
  const Program program(readKernel(request), plain);
  requireWritable(request.trace);
  if (!request.database.empty()) options.earlier = openDatabase(request.database);
  options.progress = [&](const TuneProgress& progress) { showTuneProgress(progress, options.seconds); };
  options.interrupt = &catchInterrupts();
  const TuningRecord record = tune(program, options);
  options.progress({});

  if (!request.database.empty()) appendRecord(request.database, record);
  if (!request.trace.empty())
    writeFile(request.trace, printTunedTrace(program, record, extensionOf(request.trace) == ".py"));
  if (request.database.empty() && request.trace.empty() && !request.asJson && !record.choices.empty())
    say("note: `--db FILE` or `--trace FILE` keeps the result");
  return deliver(request, request.asJson ? record.toJson() + '\n' : record.summary());
}

ExitStatus checkCommand(const Request& request) {
  for (const std::string& target : request.targets) requireTarget(request, target);
  CheckOptions options{
      request.targets, {request.updates, request.roundTrips}, {request.jobs, request.timeout}};
  if (isatty(STDERR_FILENO) != 0) options.progress = showProgress;
  const std::vector<CheckResult> results = checkFiles(request.paths, options);
  OutputFiles files;
  files.add(request.output, formatReport(results, request.format == "junit"    ? ReportFormat::JUnit
                                                  : request.format == "github" ? ReportFormat::GitHub
                                                                               : ReportFormat::Text));
  if (!request.junit.empty()) files.add(request.junit, formatReport(results, ReportFormat::JUnit));
  files.commit();
  if (std::all_of(results.begin(), results.end(), [](const CheckResult& result) { return result.passed(); }))
    return ExitStatus::Done;
  say("error: " + summarize(results));
  return ExitStatus::Refused;
}

ExitStatus explainCommand(const Request& request) {
  const ProgramOptions options = programOptions(request);
  const Explanation explanation =
      explain(readKernel(request), options, assignments(request.scalars, "--arg"));
  return deliver(request, request.output.empty() ? summaryText(explanation) : reportPage(explanation));
}

ExitStatus layoutCommand(const Request& request) {
  const LayoutConversion conversion(request.sourceLayout, request.targetLayout);
  if (request.array.empty())
    return deliver(
        request,
        (request.goesBackward ? conversion.reversed() : conversion).describe(request.shape, request.index));
  if (request.output.empty()) throw UsageError("--in needs -o for the converted array");
  const Array array = readArray(request.array);
  return deliver(request, encodeNpy(request.goesBackward ? conversion.backward(array, request.shape)
                                                         : conversion.forward(array)));
}

ExitStatus primitivesCommand(const Request& request) {
  return deliver(request,
                 request.primitive.empty() ? describePrimitives() : describePrimitive(request.primitive));
}

ExitStatus passesCommand(const Request& request) {
  std::string text;
  for (const PassInfo& pass : loweringPasses()) text += fmt::format("{:<24} {}\n", pass.name, pass.summary);
  return deliver(request, text);
}

ExitStatus targetsCommand(const Request& request) {
  return deliver(request, fmt::format("{}\n", fmt::join(targetNames(), "\n")));
}

}  // namespace tirc::command

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "request.h"
#include "tirc/compiler/pipeline.h"

namespace tirc::command {
namespace {

/// Declares one command, in groups of options that several commands share.
class Command {
 public:
  Command(CLI::App& app, Request& request, const std::string& name, decltype(Request::command) action,
          const std::string& summary, const std::vector<std::string>& examples)
      : command_(*app.add_subcommand(name, summary)), request_(request) {
    command_.footer(fmt::format("Examples:\n  tirc {}", fmt::join(examples, "\n  tirc ")));
    command_.callback([&request, action] { request.command = action; });
  }

  template <class T>
  CLI::Option* option(const std::string& names, T Request::* member, const std::string& placeholder,
                      const std::string& help) {
    CLI::Option* added = command_.add_option(names, request_.*member, help)->allow_extra_args(false);
    return names.starts_with('-') ? added->option_text(placeholder) : added->type_name("");
  }

  Command& flag(const std::string& names, bool Request::* member, const std::string& help) {
    command_.add_flag(names, request_.*member, help);
    return *this;
  }

  Command& readsKernel() {
    option("kernel", &Request::kernel, "", "A TVMScript file, or - for standard input")->required();
    option("-D,--define", &Request::defines, "NAME=VALUE", "Override a constant at the top of the file");
    option("--func", &Request::function, "NAME", "The function to use, in a module with several");
    return *this;
  }

  Command& targets() {
    option("--target", &Request::target, "NAME", "host (the default), or a name from `tirc targets`");
    option("--threads", &Request::threads, "N", "Threads to plan for and run on (default: OpenMP's)")
        ->check(CLI::Range(1, kMaxThreads));
    return *this;
  }

  Command& schedules() {
    option("-s,--schedule", &Request::schedule, "FILE",
           "A trace or script, auto or none (default: the file's own, or else auto)");
    option("-e,--expression", &Request::expressions, "TEXT",
           "Schedule steps such as 'sch.parallel(sch.get_loops(\"C\")[0])'");
    option("--db", &Request::database, "FILE", "A tuning database, whose plans take the place of auto's");
    return takesConstants().readsRecords().targets();
  }

  Command& takesConstants() {
    option("--const", &Request::constants, "PARAM", "A constant operand, which may be repacked ahead of time")
        ->delimiter(',');
    return *this;
  }

  Command& readsRecords() {
    option("--workload", &Request::workload, "N", "Which workload to take from a file of tuning records")
        ->check(CLI::Range(0, INT_MAX));
    return *this;
  }

  Command& writes() {
    option("-o,--output", &Request::output, "FILE", "Write the result here instead of to standard output");
    return *this;
  }

  Command& printsTir() {
    option("--dialect", &Request::dialect, "VERSION",
           "Write as this TVM release does, such as 0.19 (default: the input's)");
    return writes();
  }

  Command& records() {
    option("--trace", &Request::trace, "FILE",
           "Record the trace: as Python if FILE ends in .py, else as JSON");
    option("--trace-format", &Request::traceFormat, "tirc|tvm",
           "With tvm, refuse a step that TVM cannot replay")
        ->check(CLI::IsMember({"tirc", "tvm"}));
    return flag("--steps", &Request::showsSteps, "Show what each step changes");
  }

  Command& takesScalars() {
    option("--arg", &Request::scalars, "NAME=VALUE", "A symbolic size or a scalar parameter")
        ->allow_extra_args();
    return *this;
  }

  Command& takesArrays() {
    option("--in", &Request::inputs, "PARAM=FILE",
           "An .npy or .npz file for a parameter (by name or position), or an .npz file alone")
        ->allow_extra_args();
    return takesScalars();
  }

 private:
  CLI::App& command_;
  Request& request_;
};

void declareCompiling(CLI::App& app, Request& request) {
  Command(app, request, "schedule", scheduleCommand, "Apply a schedule and print the TIR",
          {"schedule matmul.tir --trace out.json",
           "schedule matmul.tir -e 'sch.split(sch.get_loops(\"C\")[0], [None, 16])'"})
      .readsKernel()
      .schedules()
      .records()
      .printsTir();

  Command replay(app, request, "replay", scheduleCommand, "Replay a saved trace and print the TIR",
                 {"replay matmul.tir out.json", "replay matmul.tir out.py --upto 5 --steps"});
  replay.readsKernel()
      .option("TRACE", &Request::schedule, "", "A JSON or Python trace, or a file of tuning records")
      ->required();
  replay.option("--upto", &Request::upto, "N", "Stop after this many steps")->check(CLI::Range(0, INT_MAX));
  replay.readsRecords().records().targets().printsTir();

  Command(app, request, "fmt", formatCommand, "Parse, verify and print a file",
          {"fmt old.tir --dialect 0.26 -o new.tir"})
      .readsKernel()
      .printsTir();

  Command lower(app, request, "lower", lowerCommand, "Print the lowered TIR",
                {"lower matmul.tir --target x86-64-v4", "lower gemm.tir --pass inject-permuted-layout"});
  lower.readsKernel().schedules().printsTir();
  CLI::Option* stopAfter =
      lower.option("--stop-after", &Request::stopAfter, "PASS", "The last pass to run, from `tirc passes`");
  lower.option("--pass", &Request::passes, "PASS", "Run only this pass")->delimiter(',')->excludes(stopAfter);

  Command build(
      app, request, "build", buildCommand, "Compile to a shared library, an object, assembly or LLVM IR",
      {"build matmul.tir -o matmul.o", "build dense.tir --const W --target hexagon-v68 -o dense.so"});
  build.readsKernel().schedules();
  build
      .option("-o,--output", &Request::output, "FILE",
              "Ends in .so, .o, .s or .ll; the first two get a C header beside them")
      ->required();
  build.option("--name", &Request::symbol, "SYMBOL",
               "The function's symbol (default: its name, or the file's stem for main)");
}

void declareRunning(CLI::App& app, Request& request) {
  Command run(app, request, "run", runCommand, "Run a kernel once on NumPy files",
              {"run matmul.tir --in A=a.npy --in B=b.npy --out C=c.npy",
               "run matmul.tir --target interp --in inputs.npz --out results.npz"});
  run.readsKernel().schedules().takesArrays();
  run.option("--out", &Request::outputs, "PARAM=FILE",
             "Save a parameter, or with an .npz file alone, every output")
      ->allow_extra_args();

  Command verify(app, request, "verify", verifyCommand, "Compare the compiled schedule with the interpreter",
                 {"verify matmul.tir", "verify softmax.tir -s out.json --arg n=333"});
  verify.readsKernel().schedules().takesArrays().writes();
  verify.option("--seed", &Request::seed, "N", "Chooses the inputs and the sample");
  verify
      .option("--effort", &Request::effort, "FACTOR", "Interpret this many times as much of a large kernel")
      ->check(CLI::Range(0.001, 1e9));

  Command bench(app, request, "bench", benchCommand, "Time a kernel, or count its packets on Hexagon",
                {"bench matmul.tir --threads 2 --json"});
  bench.readsKernel().schedules().takesArrays().writes().flag("--json", &Request::asJson, "Print JSON");
  bench.option("--seconds", &Request::seconds, "S", "How long to measure (default: 0.5)")
      ->check(CLI::Range(0.001, 3600.0));

  Command tune(
      app, request, "tune", tuneCommand, "Measure the auto-scheduler's runners-up, and keep the fastest",
      {"tune matmul.tir --budget 30s --db tuned.jsonl", "tune softmax.tir --arg n=512 --trace best.json"});
  tune.readsKernel().takesConstants().targets().takesScalars().flag("--json", &Request::asJson,
                                                                    "Print the record");
  tune.option("--budget", &Request::budget, "TIME",
              "How long to search, such as 30s (the default), 5m or 1h");
  tune.option("--db", &Request::database, "FILE", "Append the result to this database, for `-s auto --db`");
  tune.option("--trace", &Request::trace, "FILE",
              "Save the best trace: as Python if FILE ends in .py, else as JSON");
  tune.option("--timeout", &Request::timeout, "S", "The most seconds for one candidate (default: 60)")
      ->check(CLI::Range(0.001, 1e6));

  Command check(app, request, "check", checkCommand,
                "Schedule, lower, compile and verify files, with the expectations in their comments",
                {"check kernels/",
                 "check kernels/ --target x86-64-v3,hexagon-v68 --format github --junit results.xml"});
  check.option("paths", &Request::paths, "", "Files, or directories to search for .tir files")
      ->required()
      ->allow_extra_args();
  check.option("--target", &Request::targets, "NAME", "A target to check besides those that a file names")
      ->delimiter(',');
  check.option("--format", &Request::format, "text|junit|github", "The form of the report")
      ->check(CLI::IsMember({"text", "junit", "github"}));
  check.option("--junit", &Request::junit, "FILE", "Also write a JUnit report here");
  check.option("-j,--jobs", &Request::jobs, "N", "Cases to run at once (default: one for each processor)")
      ->check(CLI::Range(1, 256));
  check.option("--timeout", &Request::timeout, "S", "Seconds allowed for each case (default: 60)")
      ->check(CLI::Range(0.001, 1e6));
  check.writes()
      .flag("--update", &Request::updates, "Rewrite the golden files")
      .flag("--round-trip", &Request::roundTrips, "Also read back the printed TIR and replay the trace");

  Command(app, request, "explain", explainCommand,
          "Say what the schedule and the compiler did, and how fast the result is",
          {"explain matmul.tir", "explain matmul.tir -o report.html"})
      .readsKernel()
      .schedules()
      .takesScalars()
      .option("-o,--output", &Request::output, "FILE", "Write the full report as one HTML page");
}

void declareReference(CLI::App& app, Request& request) {
  Command layout(
      app, request, "layout", layoutCommand, "Show a change of layout, or convert an array",
      {"layout NCHW NCHW16c --shape 1,35,8,8 --index 0,17,2,3", "layout NCHW NCHW16c --in a.npy -o b.npy",
       "layout NCHW NCHW16c --backward --shape 1,35,8,8 --in b.npy -o a.npy"});
  layout.option("from", &Request::sourceLayout, "", "A layout such as NCHW, or a Hexagon layout alone")
      ->required();
  layout.option("to", &Request::targetLayout, "", "A layout of the same axes");
  layout
      .option("--shape", &Request::shape, "N,N,...",
              "The shape before the change; names stand for symbolic sizes")
      ->delimiter(',');
  layout.option("--index", &Request::index, "N,N,...", "An index to convert")->delimiter(',');
  layout.option("--in", &Request::array, "FILE", "An array to convert");
  layout.writes().flag("--backward", &Request::goesBackward, "Convert from the second layout to the first");

  Command(app, request, "primitives", primitivesCommand, "List the schedule primitives, or describe one",
          {"primitives", "primitives compute_at"})
      .option("name", &Request::primitive, "", "A primitive's name");
  Command(app, request, "passes", passesCommand, "List the lowering passes", {"passes"}).writes();
  Command(app, request, "targets", targetsCommand, "List the targets", {"targets"}).writes();
}

std::vector<std::string> commandNames(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  return names;
}

std::vector<std::string> optionNames(const CLI::App& command) {
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_snames()) names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  return names;
}

std::string completionScript(const CLI::App& app, const std::string& shell) {
  std::string rules;
  for (const CLI::App* command : app.get_subcommands({})) {
    if (shell != "fish") {
      rules += fmt::format("      {}) words='{}' ;;\n", command->get_name(),
                           fmt::join(optionNames(*command), " "));
      continue;
    }
    rules += fmt::format("complete -c tirc -f -n __fish_use_subcommand -a {} -d \"{}\"\n",
                         command->get_name(), command->get_description());
    for (const std::string& name : optionNames(*command)) {
      if (name.starts_with("--"))
        rules += fmt::format("complete -c tirc -n '__fish_seen_subcommand_from {}' -l {}\n",
                             command->get_name(), name.substr(2));
    }
  }
  if (shell == "fish") return rules + "complete -c tirc -l target -x -a '(tirc targets)'\n";
  return fmt::format(R"script({}_tirc() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} words=
  if ((COMP_CWORD == 1)); then
    words='{} --help --version'
  elif [[ $current == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  else
    case ${{COMP_WORDS[COMP_CWORD - 1]}} in
      --target) words=$("${{COMP_WORDS[0]}}" targets) ;;
      --pass | --stop-after) words=$("${{COMP_WORDS[0]}}" passes | cut -d' ' -f1) ;;
      --format) words='text junit github' ;;
      completion) words='bash zsh fish' ;;
    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}}
complete -o default -F _tirc tirc
)script",
                     shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "",
                     fmt::join(commandNames(app), " "), rules);
}

UsageError explainMistake(const CLI::App& app, const CLI::ParseError& mistake) {
  const std::vector<CLI::App*> given = app.get_subcommands();
  std::string message = mistake.what();
  std::string suggestion;
  for (const std::string& extra : app.remaining(true)) {
    if (!given.empty() && !extra.starts_with('-')) continue;
    message = fmt::format("there is no {} `{}`", extra.starts_with('-') ? "option" : "command", extra);
    suggestion = suggestName(extra, given.empty() ? commandNames(app) : optionNames(*given[0]));
    break;
  }
  return UsageError(fmt::format("{}{}\nRun `tirc {}--help` for the usage.", message,
                                suggestion.empty() ? "" : "; " + suggestion,
                                given.empty() ? "" : given[0]->get_name() + ' '));
}

}  // namespace

std::variant<Request, std::string> parseCommandLine(int argc, char** argv) {
  Request request;
  CLI::App app("A tensor-IR schedule compiler for x86 and Hexagon", "tirc");
  app.set_version_flag("--version", "tirc " TIRC_VERSION " (LLVM " TIRC_LLVM_VERSION ")");
  app.require_subcommand(1);
  declareCompiling(app, request);
  declareRunning(app, request);
  declareReference(app, request);
  Command(app, request, "completion", nullptr, "Print a completion script for a shell",
          {"completion bash > ~/.local/share/bash-completion/completions/tirc"})
      .option("shell", &Request::format, "", "bash, zsh or fish")
      ->required()
      ->check(CLI::IsMember({"bash", "zsh", "fish"}).description(""));
  app.footer(
      "Examples:\n  tirc verify matmul.tir\n  tirc bench matmul.tir\n  tirc build matmul.tir -o matmul.so\n\n"
      "Exit status: 0 done, 1 input refused or a check failed, 2 wrong usage, 70 a bug in tirc.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForVersion& version) {
    return fmt::format("{}\n", version.what());
  } catch (const CLI::CallForHelp&) {
    return app.help();
  } catch (const CLI::ParseError& mistake) {
    throw explainMistake(app, mistake);
  }
  if (request.command == nullptr) return completionScript(app, request.format);
  return request;
}

}  // namespace tirc::command

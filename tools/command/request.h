#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace tirc::command {

enum class ExitStatus : uint8_t { Done = 0, Refused = 1, WrongUsage = 2, Bug = 70 };

struct UsageError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Everything that a command line can say. Each command reads the members that it has options for.
struct Request {
  ExitStatus (*command)(const Request&) = nullptr;

  std::string kernel;
  std::string output;
  std::vector<std::string> defines;
  std::string function;
  std::string dialect;

  std::string schedule;
  std::vector<std::string> expressions;
  std::vector<std::string> constants;
  std::string database;
  std::string budget = "30s";
  std::string trace;
  std::string traceFormat = "tirc";
  int64_t upto = -1;
  int64_t workload = -1;
  bool showsSteps = false;

  std::string target = "host";
  int threads = 0;
  std::string stopAfter;
  std::vector<std::string> passes;
  std::string symbol;

  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> scalars;
  uint64_t seed = 0;
  double effort = 1;
  double seconds = 0.5;
  bool asJson = false;

  std::vector<std::string> paths;
  std::vector<std::string> targets;
  std::string format = "text";
  std::string junit;
  int jobs = 0;
  double timeout = 60;
  bool updates = false;
  bool roundTrips = false;

  std::string sourceLayout;
  std::string targetLayout;
  std::vector<std::string> shape;
  std::vector<std::string> index;
  std::string array;
  bool goesBackward = false;

  std::string primitive;
};

/// A request to carry out, or the text that answers one for help, the version or a completion script.
std::variant<Request, std::string> parseCommandLine(int argc, char** argv);

ExitStatus formatCommand(const Request& request);
ExitStatus scheduleCommand(const Request& request);
ExitStatus lowerCommand(const Request& request);
ExitStatus buildCommand(const Request& request);
ExitStatus runCommand(const Request& request);
ExitStatus verifyCommand(const Request& request);
ExitStatus benchCommand(const Request& request);
ExitStatus tuneCommand(const Request& request);
ExitStatus checkCommand(const Request& request);
ExitStatus explainCommand(const Request& request);
ExitStatus layoutCommand(const Request& request);
ExitStatus primitivesCommand(const Request& request);
ExitStatus passesCommand(const Request& request);
ExitStatus targetsCommand(const Request& request);

/// Whether what is written to this file descriptor may be coloured.
bool usesColour(int descriptor);

}  // namespace tirc::command

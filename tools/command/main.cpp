#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "request.h"
#include "tirc/compiler/io/files.h"

// From deferred_init.ld.
using Constructor = void (*)();
extern "C" const Constructor tircDeferredBegin[];
extern "C" const Constructor tircDeferredEnd[];

namespace tirc::command {
namespace {

constexpr std::string_view kBugNotice =
    "error: this is a bug in tirc; please report it with the command and its input\n";

void onCrash(int signal) {
  const std::string_view what = signal == SIGABRT ? "tirc aborted\n" : "tirc or the kernel crashed\n";
  for (const std::string_view line : {what, kBugNotice}) {
    if (write(STDERR_FILENO, line.data(), line.size()) < 0) break;
  }
  _exit(static_cast<int>(ExitStatus::Bug));
}

void handleSignals() {
  // A closed pipe and a file past its size limit are then errors of `write`, like a full disk.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  static std::array<char, 1 << 16> stack;
  const stack_t alternate{.ss_sp = stack.data(), .ss_size = stack.size()};
  sigaltstack(&alternate, nullptr);
  struct sigaction action{};
  action.sa_handler = onCrash;
  action.sa_flags = SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) sigaction(signal, &action, nullptr);
}

ExitStatus report(const std::string& text, ExitStatus status) {
  std::fwrite(text.data(), 1, text.size(), stderr);
  return status;
}

ExitStatus report(const Error& refusal) {
  return report(refusal.diagnostic().render(usesColour(STDERR_FILENO)), ExitStatus::Refused);
}

ExitStatus carryOut(const Request& request) {
  const bool onlyPrintsTir = request.command == formatCommand || request.command == scheduleCommand ||
                             request.command == lowerCommand;
  if (!onlyPrintsTir) {
    for (const Constructor* construct = tircDeferredBegin; construct != tircDeferredEnd; ++construct)
      (*construct)();
  }
  return request.command(request);
}

ExitStatus execute(int argc, char** argv) {
  try {
    const std::variant<Request, std::string> parsed = parseCommandLine(argc, argv);
    if (const auto* request = std::get_if<Request>(&parsed)) return carryOut(*request);
    writeFile("-", std::get<std::string>(parsed));
    return ExitStatus::Done;
  } catch (const UsageError& mistake) {
    return report(fmt::format("error: {}\n", mistake.what()), ExitStatus::WrongUsage);
  } catch (const Error& refusal) {
    return report(refusal);
  } catch (const std::bad_alloc&) {
    return report(error("too-large", "there is not enough memory for this input"));
  } catch (const std::exception& bug) {
    return report(fmt::format("{}\n{}", bug.what(), kBugNotice), ExitStatus::Bug);
  }
}

}  // namespace

bool usesColour(int descriptor) {
  const auto setting = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value != nullptr ? value : "");
  };
  return setting("NO_COLOR").empty() && setting("TERM") != "dumb" && isatty(descriptor) != 0;
}

}  // namespace tirc::command

int main(int argc, char** argv) {
  tirc::command::handleSignals();
  return static_cast<int>(tirc::command::execute(argc, argv));
}

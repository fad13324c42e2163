// Measures tirc's libraries in a warm process, for compiler_speed.py and growth.py. It prints JSON.
//
//   time_phases time KERNEL TRACE THREADS   the median seconds of each phase
//   time_phases memory KERNEL COUNT         resident MiB after a tenth of COUNT compiles, and after all

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "tirc/compiler/io/files.h"
#include "tirc/compiler/run/bench.h"
#include "tirc/ir/text/printer.h"

namespace tirc {
namespace {

/// The same rule as in tvm_phases.py: after one call to warm up, at least three, and for at least 50 ms.
double medianSeconds(Callback<void()> work) {
  work();
  std::vector<double> samples;
  for (const Stopwatch total; samples.size() < 3 || total.seconds() < 0.05;) {
    const Stopwatch watch;
    work();
    samples.push_back(watch.seconds());
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

void timePhases(const Source& kernel, const Source& trace, int threads) {
  const Function function = parseFunction(kernel->text);
  const auto replayed = [&] {
    Schedule schedule(function);
    applySchedule(schedule, trace);
    return schedule.function();
  };
  const Function scheduled = replayed();
  fmt::print(R"({{"parse": {}, "replay": {}, "compile": {}}})",
             medianSeconds([&] { printFunction(parseFunction(kernel->text)); }),
             medianSeconds([&] { replayed(); }),
             medianSeconds([&] { const Executable compiled(scheduled, {.threads = threads}); }));
}

double residentMebibytes() {
  int64_t total = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return static_cast<double>(resident * sysconf(_SC_PAGESIZE)) / (1 << 20);
}

void watchMemory(const Source& kernel, int count) {
  double early = 0;
  for (int done = 1; done <= count; ++done) {
    const Executable compiled{Program(kernel, {})};
    if (done == count / 10) early = residentMebibytes();
  }
  fmt::print("[{}, {}]", early, residentMebibytes());
}

}  // namespace
}  // namespace tirc

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 4 && words[0] == "time") {
    tirc::timePhases(tirc::readSource(words[1]), tirc::readSource(words[2]), std::stoi(words[3]));
  } else if (words.size() == 3 && words[0] == "memory") {
    tirc::watchMemory(tirc::readSource(words[1]), std::stoi(words[2]));
  } else {
    std::fputs("usage: time_phases time KERNEL TRACE THREADS | memory KERNEL COUNT\n", stderr);
    return 2;
  }
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "error: %s\n", failure.what());
  return 1;
}

#include "tirc/compiler/run/children.h"

#include <fcntl.h>
#include <llvm/Support/Threading.h>
#include <llvm/Support/raw_ostream.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <list>

#include "tirc/compiler/run/bench.h"

namespace tirc {
namespace {

constexpr int kPollMilliseconds = 100;
constexpr size_t kMaxOutputBytes = size_t{1} << 20;

class Child {
 public:
  Child(size_t number, Callback<std::string(size_t)> job) : number_(number) {
    std::array<int, 2> answer{};
    std::array<int, 2> output{};
    const bool hasPipes = pipe2(answer.data(), O_CLOEXEC) == 0 && pipe2(output.data(), O_CLOEXEC) == 0;
    process_ = hasPipes ? fork() : -1;
    if (process_ < 0) {
      throw error("too-large", "the system allows no more processes: {}", std::strerror(errno))
          .help("lower `--jobs`");
    }
    if (process_ == 0) serve(job, answer[1], output[1]);
    close(answer[1]);
    close(output[1]);
    pipes_ = {answer[0], output[0]};
    for (const int pipe : pipes_) fcntl(pipe, F_SETFL, O_NONBLOCK);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (process_ > 0) reap(true);
    for (const int pipe : pipes_) close(pipe);
  }

  size_t number() const { return number_; }
  const std::array<int, 2>& pipes() const { return pipes_; }

  /// Reads what has arrived, and gives the result once there is one.
  std::optional<ChildResult> advance(double secondsAllowed) {
    const bool hasEnded = drain(pipes_[0], result_.answer);
    drain(pipes_[1], result_.output);
    if (result_.output.size() > kMaxOutputBytes) result_.output.resize(kMaxOutputBytes);
    result_.seconds = watch_.seconds();
    if (!hasEnded && result_.seconds < secondsAllowed) return std::nullopt;
    const int status = reap(!hasEnded);
    if (!hasEnded) {
      result_.mishap = fmt::format("did not finish in {} s", secondsAllowed);
    } else if (WIFSIGNALED(status)) {
      result_.mishap = fmt::format("crashed ({})", strsignal(WTERMSIG(status)));
    } else if (WEXITSTATUS(status) != 0) {
      result_.mishap = fmt::format("crashed (exit status {})", WEXITSTATUS(status));
    }
    return std::move(result_);
  }

 private:
  /// An exception must end the child here, and never unwind into the parent's frames.
  [[noreturn]] void serve(Callback<std::string(size_t)> job, int answer, int output) const noexcept {
    // Its own group lets an emulator that it starts be ended with it.
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    llvm::raw_fd_ostream(answer, /*shouldClose=*/false, /*unbuffered=*/true) << job(number_);
    _exit(0);
  }

  /// Returns whether the other end is closed.
  static bool drain(int pipe, std::string& text) {
    std::array<char, 1 << 16> chunk;
    ssize_t count = 0;
    while ((count = read(pipe, chunk.data(), chunk.size())) > 0) text.append(chunk.data(), count);
    return count == 0;
  }

  int reap(bool byForce) {
    if (byForce && kill(-process_, SIGKILL) != 0) kill(process_, SIGKILL);
    int status = 0;
    while (waitpid(process_, &status, 0) < 0 && errno == EINTR) {
    }
    process_ = 0;
    return status;
  }

  size_t number_;
  pid_t process_ = 0;
  std::array<int, 2> pipes_{-1, -1};
  Stopwatch watch_;
  ChildResult result_;
};

}  // namespace

void runInChildren(size_t count, const ChildLimits& limits, Callback<std::string(size_t)> job,
                   Callback<void(size_t, const ChildResult&)> done) {
  const size_t parallel = llvm::hardware_concurrency(limits.parallel).compute_thread_count();
  std::list<Child> running;
  for (size_t next = 0; next < count || !running.empty();) {
    if (limits.interrupt != nullptr && *limits.interrupt) return;
    while (next < count && running.size() < parallel) running.emplace_back(next++, job);
    std::vector<pollfd> watched;
    for (const Child& child : running) {
      for (const int pipe : child.pipes()) watched.push_back({pipe, POLLIN, 0});
    }
    poll(watched.data(), watched.size(), kPollMilliseconds);
    running.remove_if([&](Child& child) {
      std::optional<ChildResult> result = child.advance(limits.seconds);
      if (result) done(child.number(), *result);
      return result.has_value();
    });
  }
}

}  // namespace tirc

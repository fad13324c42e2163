#include "tirc/codegen/kernel.h"

#include "tirc/codegen/backend.h"

namespace tirc {

std::unique_ptr<Kernel> Kernel::compile(const Function& lowered, const Target& target) {
  if (const std::string why = target.whyNotRunnable(); !why.empty()) {
    throw error("cannot-run", "code for {} cannot run here: {}", target.name, why)
        .help("`tirc build` compiles for a target without running it");
  }
  return target.backend->load(lowered, target);
}

std::vector<void*> slotsOf(const Arguments& arguments) {
  std::vector<void*> slots;
  for (const Array& array : arguments.values) slots.push_back(array.data());
  for (const int64_t& size : arguments.sizes) slots.push_back(const_cast<int64_t*>(&size));
  return slots;
}

void checkStatus(int status) {
  const auto failure = [&](std::string_view why) {
    return error("kernel-failed", "the kernel returned the status {}{}", status, why);
  };
  switch (static_cast<Status>(status)) {
    case Status::Ok: return;
    case Status::NoMemory: throw failure(": there is no memory for its scratch buffers");
    case Status::Misaligned: throw failure(": a buffer is not aligned as the kernel needs");
    case Status::MissingCpuFeatures: throw failure(": this CPU lacks features that it was built for");
    case Status::AssertionFailed: throw failure(": an assertion in it failed");
  }
  throw failure("");
}

}  // namespace tirc

#include "tirc/codegen/native/linker.h"

#include <lld/Common/Driver.h>
#include <llvm/Plugins/PassPlugin.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/raw_ostream.h>

#include <mutex>

#include "tirc/codegen/native/machine_code.h"

LLD_HAS_DRIVER(elf)

// lld's link-time optimiser names the plug-ins that LLVM was built with. tirc links no bitcode and needs
// none.
#define HANDLE_EXTENSION(Name)                                              \
  llvm::PassPluginLibraryInfo get##Name##PluginInfo() {                     \
    return {LLVM_PLUGIN_API_VERSION, #Name, "", [](llvm::PassBuilder&) {}}; \
  }
#include <llvm/Support/Extension.def>

namespace tirc {
namespace {

void runLinker(const std::vector<std::string>& arguments) {
  std::vector<const char*> words{"ld.lld", "--threads=1"};
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const std::scoped_lock alone(llvmOptionsLock());
  if (lld::lldMain(words, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
    throw error("link-failed", "the kernel cannot be linked: {}", messages.substr(0, messages.find('\n')));
  }
}

}  // namespace

TemporaryDirectory::TemporaryDirectory() {
  llvm::SmallString<128> path;
  if (const std::error_code problem = llvm::sys::fs::createUniqueDirectory("tirc", path)) {
    throw error("file-write", "cannot make a temporary directory: {}", problem.message())
        .help("set TMPDIR to a directory that you can write to");
  }
  path_ = path.str();
}

TemporaryDirectory::~TemporaryDirectory() { std::ignore = llvm::sys::fs::remove_directories(path_); }

std::string TemporaryDirectory::pathOf(std::string_view name) const {
  return fmt::format("{}/{}", path_, name);
}

std::string TemporaryDirectory::write(std::string_view name, std::string_view bytes) const {
  std::string path = pathOf(name);
  llvm::Error problem = llvm::writeToOutput(path, [&](llvm::raw_ostream& stream) {
    stream << bytes;
    return llvm::Error::success();
  });
  if (problem) throw error("file-write", "cannot write {}", toString(std::move(problem)));
  return path;
}

std::string TemporaryDirectory::read(std::string_view name) const {
  const auto buffer = llvm::MemoryBuffer::getFile(pathOf(name));
  if (!buffer) throw error("file-read", "cannot read {}: {}", pathOf(name), buffer.getError().message());
  return (*buffer)->getBuffer().str();
}

std::string linkSharedLibrary(const std::string& object, const std::vector<std::string>& libraries) {
  const TemporaryDirectory directory;
  const std::string input = directory.write("kernel.o", object);
  std::vector<std::string> arguments{"-shared", input, "-o", directory.pathOf("kernel.so")};
  for (const std::string& library : libraries) {
    // All that lld takes from a library is its soname, so any shared object can stand in for it.
    arguments.push_back(directory.pathOf(library));
    runLinker({"-shared", input, "-soname", library, "-o", arguments.back()});
  }
  // Unloading a library whose threads are still waiting for work would crash them.
  if (!libraries.empty()) arguments.insert(arguments.end(), {"-z", "nodelete"});
  runLinker(arguments);
  return directory.read("kernel.so");
}

std::string linkExecutable(const std::string& object) {
  const TemporaryDirectory directory;
  runLinker({"-static", directory.write("kernel.o", object), "-o", directory.pathOf("kernel")});
  return directory.read("kernel");
}

}  // namespace tirc

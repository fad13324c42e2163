#include "tirc/compiler/io/files.h"

#include <fcntl.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/raw_ostream.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "tirc/ir/text/syntax.h"

namespace tirc {
namespace {

namespace fs = llvm::sys::fs;

void requireWritten(std::error_code status, const std::string& path) {
  if (status)
    throw error("file-write", "cannot write {}: {}", path == "-" ? "to standard output" : path,
                status.message());
}

std::error_code writeAndClose(int descriptor, std::string_view bytes) {
  llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/true, /*unbuffered=*/true);
  stream << bytes;
  if (descriptor > STDERR_FILENO) stream.close();
  const std::error_code status = stream.error();
  stream.clear_error();
  return status;
}

/// A terminal, pipe or device, which can be written to but not replaced.
bool isStream(const std::string& path) {
  return path == "-" || llvm::StringRef(path).starts_with("/dev/std") ||
         (fs::exists(path) && !fs::is_regular_file(path));
}

void writeStream(const std::string& path, std::string_view bytes) {
  int descriptor = STDOUT_FILENO;
  if (path != "-")
    requireWritten(fs::openFileForWrite(path, descriptor, fs::CD_OpenAlways, fs::OF_Append), path);
  requireWritten(writeAndClose(descriptor, bytes), path);
}

}  // namespace

std::string readFile(const std::string& path, int64_t maxBytes) {
  const auto failure = [&] {
    return error("file-read", "cannot read {}: {}", path, std::generic_category().message(errno));
  };
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw failure();
  const llvm::scope_exit closeFile([&] { close(descriptor); });
  std::string bytes;
  std::array<char, 1 << 16> chunk;
  while (const ssize_t count = read(descriptor, chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) throw failure();
    if (count > 0) bytes.append(chunk.data(), count);
    if (std::ssize(bytes) > maxBytes)
      throw error("too-large", "{} is larger than the limit of {} MiB", path, maxBytes >> 20);
  }
  return bytes;
}

Source readSource(const std::string& path) {
  const std::string bytes = readFile(path, python::kMaxFileBytes);
  llvm::StringRef text = bytes;
  text.consume_front("\xEF\xBB\xBF");
  std::string plain;
  for (const llvm::StringRef line : llvm::split(text, text.detectEOL())) plain.append(line).push_back('\n');
  plain.pop_back();
  return textSource(path == "-" ? "<stdin>" : path, std::move(plain));
}

Source textSource(std::string name, std::string text) {
  return std::make_shared<SourceFile>(SourceFile{std::move(name), std::move(text)});
}

std::string extensionOf(const std::string& path) { return llvm::sys::path::extension(path).str(); }

std::string withoutExtension(const std::string& path) {
  return path.substr(0, path.size() - extensionOf(path).size());
}

bool isSameFile(const std::string& a, const std::string& b) { return fs::equivalent(a, b); }

void OutputFiles::add(const std::string& path, std::string bytes) {
  const std::string name = path.empty() ? "-" : path;
  for (const auto& [other, contents] : files_) {
    if (!isStream(name) && (other == name || isSameFile(other, name)))
      throw error("file-write", "two results would both be written to {}", name);
  }
  files_.emplace_back(name, std::move(bytes));
}

void OutputFiles::commit() {
  std::vector<std::pair<std::string, std::string>> renames;
  const llvm::scope_exit removeLeftovers([&] {
    for (const auto& [temporary, destination] : renames) unlink(temporary.c_str());
  });
  for (const auto& [path, bytes] : files_) {
    if (isStream(path)) continue;
    // A symbolic link stays one, and an existing file keeps its permissions.
    llvm::SmallString<128> destination;
    if (fs::real_path(path, destination)) destination = path;
    const llvm::ErrorOr<fs::perms> permissions = fs::getPermissions(destination);
    if (permissions) requireWritten(fs::access(destination, fs::AccessMode::Write), path);
    llvm::SmallString<128> temporary;
    int descriptor = -1;
    for (int attempt = 0; descriptor < 0; ++attempt) {
      temporary = fmt::format("{}.{}-{}.tmp", destination.c_str(), getpid(), attempt);
      const std::error_code status = fs::openFileForWrite(temporary, descriptor, fs::CD_CreateNew);
      if (status != std::errc::file_exists) requireWritten(status, path);
    }
    renames.emplace_back(temporary.str(), destination.str());
    requireWritten(writeAndClose(descriptor, bytes), path);
    if (permissions) requireWritten(fs::setPermissions(temporary, *permissions), path);
  }
  for (const auto& [path, bytes] : files_) {
    if (isStream(path)) writeStream(path, bytes);
  }
  for (; !renames.empty(); renames.pop_back())
    requireWritten(fs::rename(renames.back().first, renames.back().second), renames.back().second);
  files_.clear();
}

void writeFile(const std::string& path, std::string bytes) {
  OutputFiles files;
  files.add(path, std::move(bytes));
  files.commit();
}

void requireWritable(const std::string& path) {
  if (fs::is_directory(path)) requireWritten(std::make_error_code(std::errc::is_a_directory), path);
  if (path.empty() || isStream(path)) return;
  const llvm::StringRef directory = llvm::sys::path::parent_path(path);
  requireWritten(fs::access(directory.empty() ? "." : directory, fs::AccessMode::Write), path);
}

}  // namespace tirc

#include "files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/errors.h"

namespace cloche::agent {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kLargestRead = 64 << 20;

Expected<Value> outcome(const std::error_code& code, const std::string& path) {
  if (code) {
    return system_error(code.value(), quote(path));
  }
  return Value();
}

Expected<Value> read(const std::string& path, const Value& argument) {
  // Without O_NONBLOCK, a FIFO with no writer would stop the agent.
  const Fd file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) {
    return errno_error(quote(path));
  }
  if (!S_ISREG(status.st_mode)) {
    return system_error(S_ISDIR(status.st_mode) ? EISDIR : EINVAL, quote(path));
  }
  const std::int64_t offset = argument["offset"].integer();
  // Files in /proc claim to be empty, so a little more than the size is always asked for.
  const std::int64_t available = std::max<std::int64_t>(status.st_size - offset, 0) + (64 << 10);
  std::string data(
      std::clamp<std::int64_t>(argument["size"].integer(), 0, std::min(available, kLargestRead)),
      '\0');
  std::size_t size = 0;
  while (size < data.size()) {
    const ssize_t count = ::pread(file.get(), data.data() + size, data.size() - size,
                                  offset + static_cast<off_t>(size));
    if (count < 0) {
      return errno_error(quote(path));
    }
    if (count == 0) {
      break;
    }
    size += static_cast<std::size_t>(count);
  }
  data.resize(size);
  return Value::Bytes{std::move(data)};
}

Expected<Value> describe(const fs::path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) {
    return errno_error(quote(path.native()));
  }
  const bool folder = S_ISDIR(status.st_mode);
  const char* type = S_ISLNK(status.st_mode) ? "symlink" : "file";
  return Value::Map{{"name", to_valid_utf8(path.filename().native())},
                    {"type", folder ? "directory" : type},
                    {"size", folder ? 0 : status.st_size},
                    {"mode", status.st_mode & 07777U},
                    {"modified", status.st_mtim.tv_sec}};
}

Expected<Value> list(const std::string& path) {
  std::error_code code;
  std::vector<std::string> paths;
  for (fs::directory_iterator entry(path, code); !code && entry != fs::directory_iterator();
       entry.increment(code)) {
    paths.push_back(entry->path());
  }
  CLOCHE_TRY(outcome(code, path));
  std::ranges::sort(paths);
  Value::List entries;
  for (const std::string& child : paths) {
    if (auto entry = describe(child)) {
      entries.push_back(*std::move(entry));
    }
  }
  return entries;
}

Expected<Value> remove(const std::string& path) {
  CLOCHE_TRY(describe(path));
  std::error_code code;
  fs::remove_all(path, code);
  return outcome(code, path);
}

Expected<Value> make_directory(const fs::path& path) {
  std::error_code code;
  if (!path.empty()) {
    fs::create_directories(path, code);
  }
  return outcome(code, path);
}

Expected<Value> move(const std::string& path, const Value& argument) {
  std::error_code code;
  fs::rename(path, argument["to"].text(), code);
  return outcome(code, path);
}

}  // namespace

std::optional<Expected<Value>> Files::answer(std::string_view operation, const Value& argument) {
  const std::string path(argument["path"].text());
  if (path.find('\0') != std::string::npos) {
    return system_error(EINVAL, quote(path));
  }
  if (operation == "read") {
    return read(path, argument);
  }
  if (operation == "write") {
    Expected<Value> written = write(path, argument);
    if (const auto upload = uploads_.find(path); !written && upload != uploads_.end()) {
      ::unlink(upload->second.temporary.c_str());
      uploads_.erase(upload);
    }
    return written;
  }
  if (operation == "list") {
    return list(path);
  }
  if (operation == "remove") {
    return remove(path);
  }
  if (operation == "stat") {
    return describe(path);
  }
  if (operation == "make_directory") {
    return make_directory(path);
  }
  if (operation == "move") {
    return move(path, argument);
  }
  return std::nullopt;
}

Expected<Value> Files::write(const std::string& path, const Value& argument) {
  if (argument["offset"].integer() == 0) {
    const fs::path folder = fs::path(path).parent_path();
    CLOCHE_TRY(make_directory(folder));
    Upload& upload = uploads_[path];
    ::unlink(upload.temporary.c_str());
    upload.temporary = folder / ".upload-XXXXXX";
    upload.file.reset(::mkostemp(upload.temporary.data(), O_CLOEXEC));
    struct stat old{};
    const mode_t mode = ::stat(path.c_str(), &old) == 0 ? old.st_mode & 0777U : 0644;
    if (!upload.file || ::fchmod(upload.file.get(), mode) != 0) {
      return errno_error(quote(path));
    }
  }
  const auto upload = uploads_.find(path);
  const auto* data = argument["data"].get<Value::Bytes>();
  if (upload == uploads_.end() || data == nullptr) {
    return system_error(EINVAL, quote(path));
  }
  if (const auto written = write_all(upload->second.file.get(), data->data); !written) {
    return system_error(written.error().system_code, quote(path));
  }
  if (argument["last"].flag()) {
    if (::rename(upload->second.temporary.c_str(), path.c_str()) != 0) {
      return errno_error(quote(path));
    }
    uploads_.erase(upload);
  }
  return Value();
}

}  // namespace cloche::agent

#include "session/computer/files.h"

#include <algorithm>
#include <climits>

#include "base/errors.h"
#include "session/computer/paths.h"
#include "session/file_pieces.h"

namespace cloche::computer {
namespace {

FileStatus status_from(std::string path, const Value& entry) {
  const auto text = [&](std::string_view key, std::size_t longest, std::string_view fallback) {
    return to_valid_utf8(entry[key].text(fallback).substr(0, longest));
  };
  const std::string_view type = entry["type"].text();
  // Times are kept to what a calendar can show: from 1970 to 9999.
  constexpr std::int64_t kLatest = 253'402'300'799;
  const auto seconds = std::clamp<std::int64_t>(entry["modified"].integer(), 0, kLatest);
  const auto fraction = std::clamp<std::int64_t>(entry["nanoseconds"].integer(), 0, 999'999'999);
  return {.path = std::move(path),
          .type = std::string(type == "directory" || type == "symlink" ? type : "file"),
          .size = static_cast<std::uint64_t>(std::max<std::int64_t>(entry["size"].integer(), 0)),
          .mode = static_cast<std::uint32_t>(entry["mode"].integer()) & 07777U,
          .modified = static_cast<double>(seconds) + static_cast<double>(fraction) / 1e9,
          .owner = text("owner", LOGIN_NAME_MAX, "user"),
          .group = text("group", LOGIN_NAME_MAX, "user"),
          .link_target = text("target", PATH_MAX, "")};
}

}  // namespace

Expected<FileStatus> ComputerWithFiles::stat(std::string_view path) {
  std::string whole = CLOCHE_TAKE(absolute_path(path));
  const Value entry = CLOCHE_TAKE(ask("stat", Value::Map{{"path", whole}, {"details", true}}));
  return status_from(std::move(whole), entry);
}

Expected<std::vector<FileStatus>> ComputerWithFiles::list(std::string_view path) {
  // Each entry gets a copy of the folder's path.
  constexpr std::size_t kLargestListing = 64 << 20;
  const std::string folder = CLOCHE_TAKE(absolute_path(path));
  const auto listing = ask("list", Value::Map{{"path", folder}, {"details", true}});
  if (listing ? listing->items().size() > kLargestListing / (sizeof(FileStatus) + folder.size())
              : listing.error().system_code == E2BIG) {
    return Error{cat(quote(folder), " has too many entries to list"), E2BIG};
  }
  CLOCHE_TRY(listing);
  std::vector<FileStatus> entries;
  for (const Value& entry : listing->items()) {
    entries.push_back(status_from(CLOCHE_TAKE(path_of_entry(folder, entry["name"].text())), entry));
  }
  return entries;
}

Expected<std::string> ComputerWithFiles::read(std::string_view path, std::uint64_t offset,
                                              std::uint32_t size) {
  const std::string file = CLOCHE_TAKE(absolute_path(path));
  if (offset > INT64_MAX - std::uint64_t{size}) {
    return system_error(EINVAL, quote(file));
  }
  for (std::string data;;) {
    const std::size_t wanted = std::min(size - data.size(), piece_size(options()));
    const Value piece = CLOCHE_TAKE(ask(
        "read", Value::Map{{"path", file}, {"offset", offset + data.size()}, {"size", wanted}}));
    const auto* bytes = piece.get<Value::Bytes>();
    if (bytes == nullptr || bytes->data.size() > wanted) {
      return Error{cat("cannot read ", quote(file), ": the guest's answer is malformed"), EIO};
    }
    data += bytes->data;
    if (bytes->data.size() < wanted || data.size() == size) {
      return data;
    }
  }
}

Expected<void> ComputerWithFiles::write(std::string_view path, std::uint64_t offset,
                                        std::string_view data) {
  do {
    const std::string_view piece = data.substr(0, piece_size(options()));
    Value::Map argument{{"offset", offset}};
    argument.emplace_back("data", Value::Bytes{std::string(piece)});
    CLOCHE_TRY(change("write_at", path, std::move(argument)));
    offset += piece.size();
    data.remove_prefix(piece.size());
  } while (!data.empty());
  return {};
}

Expected<void> ComputerWithFiles::make_directory(std::string_view path) {
  return change("make_directory", path, {{"new", true}});
}

Expected<void> ComputerWithFiles::move(std::string_view path, std::string_view to) {
  const std::string target = CLOCHE_TAKE(absolute_path(to));
  return change("move", path, {{"to", target}});
}

Expected<void> ComputerWithFiles::remove(std::string_view path) { return change("remove", path); }

Expected<void> ComputerWithFiles::change(std::string_view operation, std::string_view path,
                                         Value::Map argument) {
  std::string whole = CLOCHE_TAKE(absolute_path(path));
  argument.emplace_back("path", std::move(whole));
  CLOCHE_TRY(ask(operation, std::move(argument)));
  return {};
}

}  // namespace cloche::computer

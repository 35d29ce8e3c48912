#include "doors/e2b/transfers.h"

#include "base/errors.h"
#include "doors/e2b/entries.h"
#include "doors/e2b/multipart.h"
#include "doors/e2b/requests.h"

namespace cloche::e2b {
namespace {

constexpr std::uint32_t kPieceSize = 1 << 20;
constexpr std::size_t kMostFiles = 10'000;
constexpr std::size_t kLongestBoundary = 200;

/// The path as the query gives it, or nothing.
Expected<std::string> path_in_query(const HttpRequest& request) {
  CLOCHE_TRY(check_user(http::query_value(request, "username").value_or("")));
  return http::query_value(request, "path").value_or("");
}

/// A browser must not run a guest's file as a page of this server.
Headers download_headers(std::string_view path) {
  return {{"Content-Type", "application/octet-stream"},
          {"X-Content-Type-Options", "nosniff"},
          {"Content-Disposition",
           cat("attachment; filename*=UTF-8''", percent_encode(name_within(path)))}};
}

class Upload final : public MultipartReader::Sink {
 public:
  /// If `only_path` is not empty, the one file goes there whatever it is called.
  Upload(Computer& computer, std::string only_path)
      : computer_(computer), only_path_(std::move(only_path)) {}

  Expected<void> begin_part(std::string_view name, std::string_view filename) override {
    path_.clear();
    offset_ = 0;
    if (name != "file") {
      return {};
    }
    if (only_path_.empty() && filename.empty()) {
      return invalid("the file has no name: give the query a `path`");
    }
    if (!only_path_.empty() && !written_.empty()) {
      return invalid("several files cannot share one `path`: leave it out, and name each part");
    }
    if (written_.size() >= kMostFiles) {
      return Error{cat("one request can hold ", kMostFiles, " files at most"), EMSGSIZE};
    }
    path_ = CLOCHE_TAKE(path_from(only_path_.empty() ? filename : only_path_));
    return {};
  }

  Expected<void> add_content(std::string_view bytes) override {
    if (!path_.empty()) {
      held_ += bytes;
    }
    return held_.size() >= kPieceSize ? flush() : Expected<void>();
  }

  Expected<void> end_part() override {
    if (!path_.empty()) {
      CLOCHE_TRY(flush());
      written_.emplace_back(
          Value::Map{{"name", name_within(path_)}, {"type", "file"}, {"path", path_}});
    }
    return {};
  }

  const Value::List& written() const { return written_; }

 private:
  Expected<void> flush() {
    if (offset_ == 0 || !held_.empty()) {
      CLOCHE_TRY(computer_.write(path_, offset_, held_));
    }
    offset_ += held_.size();
    held_.clear();
    return {};
  }

  Computer& computer_;
  std::string only_path_;
  /// Empty within a part that is not a file.
  std::string path_;
  std::uint64_t offset_ = 0;
  std::string held_;
  Value::List written_;
};

Expected<void> read_body(http::Exchange& exchange,
                         const std::function<Expected<void>(std::string_view)>& take) {
  for (;;) {
    const std::string_view piece = CLOCHE_TAKE(exchange.read());
    if (piece.empty()) {
      return {};
    }
    CLOCHE_TRY(take(piece));
  }
}

Expected<void> read_form(http::Exchange& exchange, Upload& files) {
  const auto boundary = header_parameter(exchange.header("content-type"), "boundary");
  if (!boundary || boundary->empty() || boundary->size() > kLongestBoundary) {
    return invalid("the Content-Type has no valid boundary");
  }
  MultipartReader reader(*boundary, files);
  CLOCHE_TRY(read_body(exchange, [&](std::string_view piece) { return reader.add(piece); }));
  CLOCHE_TRY(reader.finish());
  if (files.written().empty()) {
    return invalid("the form has no part named `file`");
  }
  return {};
}

}  // namespace

Expected<void> download(Computer& computer, http::Exchange& exchange) {
  const std::string path = CLOCHE_TAKE(path_from(CLOCHE_TAKE(path_in_query(exchange.request()))));
  std::string piece = CLOCHE_TAKE(computer.read(path, 0, kPieceSize));
  if (piece.size() < kPieceSize) {
    exchange.respond({200, "", download_headers(path), std::move(piece)});
    return {};
  }
  // A link's own size says nothing, and files in /proc claim to be empty.
  std::optional<std::uint64_t> length;
  if (const auto status = computer.stat(path); status && status->size >= kPieceSize) {
    length = status->size;
  }
  exchange.begin_stream(download_headers(path), length);
  for (std::uint64_t offset = 0; !piece.empty();) {
    if (!exchange.write(piece)) {
      return Error{"the client has gone", ECONNRESET};
    }
    offset += piece.size();
    const auto wanted = std::min<std::uint64_t>(kPieceSize, length.value_or(UINT64_MAX) - offset);
    piece = wanted == 0 ? "" : CLOCHE_TAKE(computer.read(path, offset, wanted));
  }
  return {};
}

Expected<void> upload(Computer& computer, http::Exchange& exchange) {
  for (const Header& header : exchange.request().headers) {
    if (lowercase(header.name).starts_with("x-metadata-")) {
      return Error{"Cloche keeps no metadata on files: leave `metadata` out", ENOTSUP};
    }
  }
  Upload files(computer, CLOCHE_TAKE(path_in_query(exchange.request())));
  const std::string type = media_type(exchange.header("content-type"));
  if (type == "multipart/form-data") {
    CLOCHE_TRY(read_form(exchange, files));
  } else if (type == "application/octet-stream") {
    CLOCHE_TRY(files.begin_part("file", ""));
    CLOCHE_TRY(
        read_body(exchange, [&](std::string_view piece) { return files.add_content(piece); }));
    CLOCHE_TRY(files.end_part());
  } else {
    return Error{"send a file as multipart/form-data or application/octet-stream", 415};
  }
  respond_json(exchange, files.written());
  return {};
}

}  // namespace cloche::e2b

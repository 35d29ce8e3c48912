#include "service/uploads.h"

#include "base/errors.h"
#include "http/multipart.h"

namespace cloche::service {
namespace {

constexpr std::uint32_t kFilePiece = 1 << 20;
constexpr std::size_t kMostFiles = 10'000;
constexpr std::size_t kLongestBoundary = 200;
/// A form's other fields, its heads and what lies around its parts are read only to be dropped. It
/// may have this much of them, and a head's worth more for each file.
constexpr std::uint64_t kMostDropped = 1 << 20;
constexpr std::uint64_t kRoomForHead = 512;
/// What the answer's entry for a file takes, beside its path and name.
constexpr std::uint64_t kEntryBytes = 256;

class Upload final : public http::MultipartReader::Sink {
 public:
  Upload(Computer& computer, http::Exchange& exchange, const PlaceFile& place)
      : computer_(computer), exchange_(exchange), place_(place) {}

  Expected<void> begin_part(std::string_view name, std::string_view filename) override {
    path_.clear();
    offset_ = 0;
    if (name != "file") {
      return {};
    }
    if (written_.size() >= kMostFiles) {
      return Error{cat("one request can hold ", kMostFiles, " files at most"), EMSGSIZE};
    }
    path_ = CLOCHE_TAKE(place_(filename, written_.size()));
    used_ += kRoomForHead + filename.size();
    // The answer has the name and the path, as values and then as text.
    listed_ += kEntryBytes + 4 * path_.size();
    return exchange_.hold(listed_);
  }

  Expected<void> add_content(std::string_view bytes) override {
    if (!path_.empty()) {
      held_ += bytes;
      used_ += bytes.size();
    }
    return held_.size() >= kFilePiece ? flush() : Expected<void>();
  }

  Expected<void> end_part() override {
    if (!path_.empty()) {
      CLOCHE_TRY(flush());
      written_.push_back(path_);
    }
    return {};
  }

  const std::vector<std::string>& written() const { return written_; }
  /// How much of the body the files account for.
  std::uint64_t used() const { return used_; }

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
  http::Exchange& exchange_;
  const PlaceFile& place_;
  /// Empty within a part that is not a file.
  std::string path_;
  std::uint64_t offset_ = 0;
  std::string held_;
  std::vector<std::string> written_;
  std::uint64_t used_ = 0;
  std::uint64_t listed_ = 0;
};

Expected<void> read_body(const Computer& computer, http::Exchange& exchange,
                         const std::function<Expected<void>(std::string_view)>& take) {
  for (;;) {
    const std::string_view piece = CLOCHE_TAKE(exchange.read());
    if (piece.empty()) {
      return {};
    }
    // A body that only drips would otherwise keep its connection for ever.
    if (!computer.is_running()) {
      return Error{"the sandbox has ended", EPIPE};
    }
    CLOCHE_TRY(take(piece));
  }
}

Expected<void> read_form(const Computer& computer, http::Exchange& exchange, Upload& files) {
  const auto boundary = http::header_parameter(exchange.header("content-type"), "boundary");
  if (!boundary || boundary->empty() || boundary->size() > kLongestBoundary) {
    return refusal(ErrorKind::kInvalid, "the Content-Type has no valid boundary");
  }
  http::MultipartReader reader(*boundary, files);
  std::uint64_t received = 0;
  CLOCHE_TRY(read_body(computer, exchange, [&](std::string_view piece) -> Expected<void> {
    CLOCHE_TRY(reader.add(piece));
    if ((received += piece.size()) > files.used() + kMostDropped) {
      return Error{cat("the form has over ", describe_size(kMostDropped),
                       " that is in no part named `file`"),
                   EMSGSIZE};
    }
    return {};
  }));
  CLOCHE_TRY(reader.finish());
  if (files.written().empty()) {
    return refusal(ErrorKind::kInvalid, "the form has no part named `file`");
  }
  return {};
}

}  // namespace

Expected<std::vector<std::string>> receive_files(Computer& computer, http::Exchange& exchange,
                                                 const PlaceFile& place) {
  Upload files(computer, exchange, place);
  const std::string type = http::media_type(exchange.header("content-type"));
  if (type == "multipart/form-data") {
    CLOCHE_TRY(read_form(computer, exchange, files));
  } else if (type == "application/octet-stream") {
    CLOCHE_TRY(files.begin_part("file", ""));
    CLOCHE_TRY(read_body(computer, exchange,
                         [&](std::string_view piece) { return files.add_content(piece); }));
    CLOCHE_TRY(files.end_part());
  } else {
    return refusal(ErrorKind::kWrongMediaType,
                   "send a file as multipart/form-data or application/octet-stream");
  }
  computer.acknowledge();
  return files.written();
}

}  // namespace cloche::service

#include "service/progress_log.h"

#include "base/crypto.h"
#include "base/errors.h"
#include "wire/bytes.h"

namespace cloche::service {
namespace {

constexpr std::size_t kChecksumDigits = 16;

std::string checksum_of(std::string_view bytes) { return sha256(bytes).substr(0, kChecksumDigits); }

}  // namespace

std::string log_entry_for(std::string_view progress) {
  const std::string size(bytes_of(std::uint64_t{progress.size()}));
  return cat(size, checksum_of(size), checksum_of(progress), progress);
}

Expected<ProgressLog> read_progress_log(std::string_view bytes) {
  ProgressLog log;
  for (ByteReader reader(bytes); !reader.rest().empty();) {
    // A power cut may leave room for an entry, with nothing written there.
    const bool is_blank = reader.rest().find_first_not_of('\0') == std::string_view::npos;
    const auto size = reader.read<std::uint64_t>();
    const auto of_size = reader.take(kChecksumDigits);
    const auto of_entry = reader.take(kChecksumDigits);
    if (is_blank || !size || !of_size || !of_entry) {
      break;
    }
    if (*of_size != checksum_of(bytes_of(*size))) {
      return fail("the head of its entry ", log.entries.size() + 1, " is wrong");
    }
    const auto entry = reader.take(*size);
    if (!entry || *of_entry != checksum_of(*entry)) {
      if (entry && !reader.rest().empty()) {
        return fail("the checksum of its entry ", log.entries.size() + 1, " is wrong");
      }
      break;
    }
    log.entries.emplace_back(*entry);
    log.size = bytes.size() - reader.rest().size();
  }
  return log;
}

}  // namespace cloche::service

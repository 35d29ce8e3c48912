#include "service/record_files.h"

#include <fcntl.h>

#include "base/errors.h"
#include "base/fd.h"
#include "base/json.h"

namespace cloche::service {
namespace {

Expected<void> sync_folder_of(const std::string& path) {
  const std::string folder = path.substr(0, path.rfind('/'));
  const Fd opened = CLOCHE_TAKE(open_file(folder, O_RDONLY | O_DIRECTORY));
  return or_errno(::fsync(opened.get()) == 0, "cannot write ", quote(folder));
}

}  // namespace

Expected<Value> read_record(const std::string& path, std::int64_t version) {
  Value stored = CLOCHE_TAKE(parse_json(CLOCHE_TAKE(read_file(path, kLargestRecord))));
  if (stored["version"].integer() != version) {
    return fail("it has version ", stored["version"].integer(),
                " of the format, and this release of Cloche reads version ", version);
  }
  return stored;
}

Expected<void> write_record(const std::string& path, std::string_view text) {
  CLOCHE_TRY(replace_file(path, text, 0600));
  return sync_folder_of(path);
}

Expected<void> remove_record(const std::string& path) {
  return ::unlink(path.c_str()) == 0 || errno == ENOENT
             ? sync_folder_of(path)
             : errno_error("cannot remove ", quote(path));
}

}  // namespace cloche::service

#include "doors/cli/displays.h"

#include <fcntl.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "base/errors.h"
#include "base/fd.h"
#include "base/json.h"

namespace cloche::cli {
namespace {

struct Format {
  std::string_view type;
  std::string_view ending;
  bool is_base64 = false;
};

/// The richest first.
constexpr std::array<Format, 10> kFormats{{{"image/png", "png", true},
                                           {"image/jpeg", "jpg", true},
                                           {"image/gif", "gif", true},
                                           {"image/svg+xml", "svg"},
                                           {"application/pdf", "pdf", true},
                                           {"text/html", "html"},
                                           {"text/markdown", "md"},
                                           {"text/latex", "tex"},
                                           {"application/json", "json"},
                                           {"text/plain", "txt"}}};

struct File {
  std::string_view ending;
  std::string content;
};

File file_for(const Value& display) {
  for (const Format& format : kFormats) {
    const Value& content = display[format.type];
    if (const auto* text = content.get<std::string>()) {
      if (auto bytes = format.is_base64 ? from_base64(*text) : to_valid_utf8(*text)) {
        return {format.ending, *std::move(bytes)};
      }
    } else if (!content.is_null() && format.ending == "json") {
      return {format.ending, write_json(content)};
    }
  }
  return {"json", write_json(display)};
}

Expected<std::string> make_folder(const std::optional<std::string>& chosen) {
  std::error_code code;
  if (chosen) {
    std::filesystem::create_directories(*chosen, code);
    return code ? Expected<std::string>(system_error(code.value(), quote(*chosen))) : *chosen;
  }
  std::string folder = std::filesystem::temp_directory_path(code) / "cloche-displays-XXXXXX";
  if (code || ::mkdtemp(folder.data()) == nullptr) {
    return system_error(code ? code.value() : errno, "the temporary folder");
  }
  return folder;
}

Expected<void> save_all(const std::vector<Value>& displays,
                        const std::optional<std::string>& chosen) {
  const std::filesystem::path folder = CLOCHE_TAKE(make_folder(chosen));
  std::size_t number = 0;
  for (const Value& display : displays) {
    const File file = file_for(display);
    std::string path;
    Expected<Fd> created = Error{"", EEXIST};
    while (!created && created.error().system_code == EEXIST) {
      path = folder / cat("display-", ++number, '.', file.ending);
      created = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
    }
    CLOCHE_TRY(created);
    CLOCHE_TRY(write_all(created->get(), file.content));
    (void)write_all(STDERR_FILENO, cat("cloche: saved a display as ", printable(path), '\n'));
  }
  return {};
}

}  // namespace

void save_displays(const std::vector<Value>& displays, const std::optional<std::string>& folder) {
  if (const auto saved = displays.empty() ? Expected<void>() : save_all(displays, folder); !saved) {
    (void)write_all(STDERR_FILENO,
                    cat("cloche: cannot save the displays: ", saved.error().message, '\n'));
  }
}

}  // namespace cloche::cli

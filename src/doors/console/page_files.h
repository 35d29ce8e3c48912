// The files of page/, which cmake/EmbedFiles.cmake compiles into the program.
#pragma once

#include <span>
#include <string_view>

namespace cloche::console {

struct PageFile {
  std::string_view name;
  std::string_view content;
};
std::span<const PageFile> page_files();

}  // namespace cloche::console

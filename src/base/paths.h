#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cloche/error.h"

namespace cloche {

/// See cloche/session.h.
void set_runtime_dir(std::string path);

/// The path of one of Cloche's own programs or guests. An error if it is not there.
Expected<std::string> runtime_file(std::string_view name);

/// The folder `part` of the state folder (`chosen`, or else the XDG one), made private to its user.
Expected<std::string> state_folder(const std::string& chosen, std::string_view part);

/// The same within $CLOCHE_CACHE_DIR, or else the XDG cache folder, for what can be made again.
/// Where there is neither, it is within the state folder.
Expected<std::string> cache_folder(const std::string& state_dir, std::string_view part);

/// The paths of what is in `folder`, in no order, as far as it can be read.
std::vector<std::string> paths_in(const std::string& folder);
/// The same paths, of which it holds one at a time.
void for_each_path(const std::string& folder, const std::function<void(const std::string&)>& use);

bool exists(const std::string& path);
/// From the current folder, if it is relative. No link is followed.
Expected<std::string> made_absolute(const std::string& path);

}  // namespace cloche

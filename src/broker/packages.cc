#include "broker/packages.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <set>
#include <sstream>

#include "base/cache.h"
#include "base/crypto.h"
#include "base/errors.h"
#include "base/fd.h"
#include "base/host_programs.h"
#include "base/long_step.h"
#include "base/paths.h"
#include "broker/built_in_packages.h"

namespace cloche {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPythonVersion = "3.13";
constexpr std::uint64_t kLargestWheel = std::uint64_t{1} << 30;
constexpr std::size_t kLongestRequirement = 1000;
constexpr std::string_view kNativeHint =
    "a package with native code, or with no wheel, needs the jail tier (--tier jail)";

/// The data libraries that have no pure-Python form.
constexpr std::array<std::string_view, 8> kNativeDataLibraries = {
    "contourpy", "kiwisolver", "lxml", "matplotlib", "numpy", "pandas", "pillow", "pydantic-core"};
constexpr std::array<std::string_view, 4> kNativeScienceLibraries = {"regex", "scikit-learn",
                                                                     "scipy", "statsmodels"};

struct Package {
  /// For pip's command line.
  std::string argument;
  /// What tells it from others in the cache.
  std::string identity;
};

Expected<Package> local_wheel(const std::string& path) {
  const std::string name = fs::path(path).filename();
  std::error_code error;
  if (!fs::is_regular_file(path, error)) {
    return fail("the wheel ", quote(path), error ? ": " + error.message() : " is not a file");
  }
  if (!name.ends_with("-none-any.whl")) {
    return fail(quote(name), " is not a pure-Python wheel (NAME-VERSION-py3-none-any.whl); ",
                kNativeHint);
  }
  const std::string content = CLOCHE_TAKE(read_file(path, kLargestWheel));
  return Package{fs::absolute(path, error), cat(name, ' ', sha256(content))};
}

/// True if pip could take it for nothing but a name to look up in an index.
bool is_requirement(std::string_view spec) {
  const std::string name = lowercase(spec.substr(0, spec.find_first_of("[; ")));
  for (const char* archive :
       {".zip", ".tar", ".gz", ".tgz", ".bz2", ".tbz", ".xz", ".txz", ".whl"}) {
    if (name.ends_with(archive)) {
      return false;
    }
  }
  return spec.size() <= kLongestRequirement && is_word(spec, "._-[],<>=!~*+(); '\"");
}

Expected<Package> parse_package(const std::string& spec) {
  if (is_wheel_path(spec)) {
    return local_wheel(spec);
  }
  if (!is_requirement(spec)) {
    return fail("the package ", quote(spec),
                " is neither a requirement, such as 'attrs>=23', nor the path of a wheel; options, "
                "URLs and source code are not accepted");
  }
  return Package{spec, spec};
}

/// As an index spells it. The result is a package's name only if `spec` is nothing more.
std::string normalised(std::string_view spec) {
  std::string name = lowercase(spec);
  std::ranges::replace_if(name, [](char c) { return c == '_' || c == '.'; }, '-');
  return name;
}

/// A release that the wrapper of pip could not offer.
struct Obstacle {
  /// "native", or "source" if it has no wheel.
  std::string kind;
  std::string name;
  std::string version;
};

std::optional<Obstacle> obstacle_in(const ProgramOutput& pip) {
  for (const std::string_view line : split(pip.errors, '\n')) {
    std::istringstream words(printable(line));
    std::string mark;
    Obstacle found;
    if (words >> mark >> found.kind >> found.name >> found.version && mark == "cloche:" &&
        (found.kind == "native" || found.kind == "source")) {
      return found;
    }
  }
  return std::nullopt;
}

Error explain(const Obstacle& obstacle) {
  const std::string start = cat(
      "the wasm tier cannot install the packages: they need ", obstacle.name, ' ', obstacle.version,
      obstacle.kind == "source" ? ", which has no wheel" : ", which has native code");
  const std::vector<BuiltInPackage> built_in = built_in_packages();
  if (const auto ours = std::ranges::find(built_in, obstacle.name, &BuiltInPackage::name);
      ours != built_in.end()) {
    return fail(start, "; allow ", ours->name, ' ', ours->version,
                ", which is built in, or use the jail tier (--tier jail)");
  }
  if (std::ranges::count(kNativeDataLibraries, obstacle.name) != 0 && !has_data_libraries()) {
    return fail(start, " and is one of the data libraries; ", kHowToGetDataLibraries,
                ", or use the jail tier (--tier jail)");
  }
  if (std::ranges::count(kNativeScienceLibraries, obstacle.name) != 0) {
    return fail(start, " and is one of the science libraries; ", kHowToGetScienceLibraries,
                ", or use the jail tier (--tier jail)");
  }
  return fail(start,
              "; use the jail tier (--tier jail). An older major version is taken only if a "
              "requirement asks for it, as 'NAME<2' does");
}

Error explain(const ProgramOutput& pip) {
  if (pip.errors.find(kPipBuildRefused) != std::string::npos) {
    return fail("a package depends on source code that would have to be built; ", kNativeHint);
  }
  if (const std::optional<Obstacle> obstacle = obstacle_in(pip)) {
    return explain(*obstacle);
  }
  std::string last_line;
  std::string last_error;
  std::string trouble;
  for (const std::string_view line : split(pip.errors, '\n')) {
    last_line = line.empty() ? last_line : printable(line);
    if (constexpr std::string_view kMark = "ERROR: No matching distribution found for ";
        line.starts_with(kMark)) {
      return fail("no pure-Python wheel for Python ", kPythonVersion, " matches ",
                  quote(line.substr(kMark.size())), trouble, "; check the name, and note that ",
                  kNativeHint);
    }
    if (line.starts_with("ERROR: Cannot install")) {
      return fail("pip: ", last_line, " Note that ", kNativeHint);
    }
    if (line.starts_with("ERROR: ")) {
      last_error = last_line;
    } else if (line.starts_with("WARNING: Retrying")) {
      trouble = " (pip had trouble reaching its index)";
    }
  }
  return fail("pip could not install the packages: ", last_error.empty() ? last_line : last_error);
}

/// Launchers name the host's Python, and `direct_url.json` the path of a local wheel.
Expected<void> remove_host_paths(const fs::path& folder) {
  try {
    fs::create_directories(folder);
    fs::remove_all(folder / "bin");
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (entry.path().extension() == ".dist-info") {
        fs::remove(entry.path() / "direct_url.json");
      }
    }
  } catch (const fs::filesystem_error& error) {
    return system_error(error.code().value(), "cannot tidy the installed packages");
  }
  return {};
}

Expected<ProgramOutput> run_install(const std::vector<Package>& packages, const std::string& folder,
                                    const std::string& pins, const std::string& with_extras) {
  // The first three are for the wrapper: see pip_wrapper/__main__.py.
  std::vector<std::string> arguments = {folder,
                                        pins,
                                        with_extras,
                                        "install",
                                        "--target",
                                        folder,
                                        "--only-binary=:all:",
                                        "--platform=any",
                                        "--implementation=py",
                                        "--abi=none",
                                        cat("--python-version=", kPythonVersion),
                                        "--no-compile",
                                        "--no-user",
                                        "--no-input",
                                        "--no-color",
                                        "--no-warn-conflicts",
                                        "--disable-pip-version-check",
                                        "--"};
  for (const Package& package : packages) {
    arguments.push_back(package.argument);
  }
  return run_pip(arguments, CLOCHE_TAKE(runtime_file("pip_wrapper")));
}

Expected<void> install(std::vector<Package> packages, const std::string& folder) {
  const LongStep step("installing packages with pip");
  const std::vector<BuiltInPackage> built_in = built_in_packages();
  std::string pins;
  for (const BuiltInPackage& ours : built_in) {
    pins += cat(ours.name, "==", ours.version, ' ');
    std::erase_if(packages, [&](const Package& package) {
      return normalised(package.argument) == ours.name;
    });
  }
  // pip knows a built-in package by its name and version alone, which needs no index. Its warning
  // shows that an extra of one was wanted, and then it runs again with that one's real metadata.
  std::string with_extras = " ";
  for (bool again = !packages.empty(); again;) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
    const ProgramOutput pip = CLOCHE_TAKE(run_install(packages, folder, pins, with_extras));
    if (pip.exit_code != 0) {
      return explain(pip);
    }
    again = false;
    for (const BuiltInPackage& ours : built_in) {
      const std::string warning =
          cat("WARNING: ", ours.name, ' ', ours.version, " does not provide the extra");
      if (pip.errors.find(warning) != std::string::npos &&
          with_extras.find(cat(' ', ours.name, ' ')) == std::string::npos) {
        with_extras += ours.name + ' ';
        again = true;
      }
    }
  }
  return remove_host_paths(folder);
}

}  // namespace

bool is_wheel_path(std::string_view spec) {
  return spec.ends_with(".whl") && spec.find("://") == std::string::npos &&
         spec.find('\0') == std::string::npos;
}

Expected<std::string> provide_packages(const std::vector<std::string>& specs,
                                       const std::string& state_dir) {
  std::vector<Package> packages;
  std::set<std::string> identities;
  for (const std::string& spec : specs) {
    Package package = CLOCHE_TAKE(parse_package(spec));
    if (identities.insert(package.identity).second) {
      packages.push_back(std::move(package));
    }
  }
  const std::string key = cat(kPythonVersion, '\n', join(identities, "\n"));
  const Cache cache(CLOCHE_TAKE(state_folder(state_dir, "packages")));
  // What suits one guest suits those with more libraries, and its stored sessions go on with it.
  // What leaves out a guest's libraries does not suit one that lacks them.
  std::string name;
  for (const std::string_view guest : kPythonGuests) {
    name = cat(sha256(key).substr(0, 32), guest.substr(kPythonGuests.front().size()));
    std::error_code ignored;
    if (guest == python_guest_name() || fs::exists(cache.path_of(name), ignored)) {
      break;
    }
  }
  return cache.provide(name, [&](const std::string& folder) { return install(packages, folder); });
}

}  // namespace cloche

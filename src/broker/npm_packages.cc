#include "broker/npm_packages.h"

#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <map>

#include "base/cache.h"
#include "base/crypto.h"
#include "base/errors.h"
#include "base/fd.h"
#include "base/host_programs.h"
#include "base/json.h"
#include "base/long_step.h"
#include "base/paths.h"
#include "base/text.h"

namespace cloche {
namespace {

constexpr std::uint64_t kLargestNpmFile = std::uint64_t{256} << 20;
constexpr std::size_t kLongestNpmSpec = 1000;
constexpr std::size_t kNpmErrorLines = 3;
/// What `env` ends with if it does not find the program.
constexpr int kNoSuchProgram = 127;
constexpr std::string_view kNpmJailHint = "; use the jail tier (--tier jail)";

// `--ignore-scripts` does not stop npm from running git, nor from preparing a dependency that a
// package names by a repository or a folder. So Node loads this before npm.
constexpr std::string_view kRefuseProgramsName = "refuse-programs.cjs";
constexpr std::string_view kProgramRefused = "cloche: no program is started";
constexpr std::string_view kRefusePrograms = R"(
const processes = require("node:child_process");
processes.ChildProcess.prototype.spawn = processes.spawnSync = processes.execSync =
  processes.execFileSync = () => {
    require("node:fs").writeSync(2, "cloche: no program is started\n");
    throw new Error("refused");
  };
)";

/// By npm's argument for each, the content of a local archive, and nothing for any other package.
using NpmRequest = std::map<std::string, std::string>;

bool ends_as_npm_archive(std::string_view spec) {
  const std::string lower = lowercase(spec);
  return lower.ends_with(".tgz") || lower.ends_with(".tar.gz") || lower.ends_with(".tar");
}

/// True if npm could take it for nothing but a name to look up in a registry.
bool is_registry_spec(std::string_view spec) {
  const auto is_name = [](std::string_view name) { return is_word(name, "._-"); };
  if (spec.size() > kLongestNpmSpec || ends_as_npm_archive(spec)) {
    return false;
  }
  if (spec.starts_with('@')) {
    const std::size_t slash = spec.find('/');
    if (slash == std::string_view::npos || !is_name(spec.substr(1, slash - 1))) {
      return false;
    }
    spec.remove_prefix(slash + 1);
  }
  const std::size_t at = spec.find('@');
  const std::string_view range = at == std::string_view::npos ? "*" : spec.substr(at + 1);
  return is_name(spec.substr(0, at)) && is_made_of(range, "._-+^~<>=*| ") &&
         !range.starts_with('.');
}

Expected<NpmRequest> read_npm_request(const std::vector<std::string>& specs) {
  NpmRequest request;
  for (const std::string& spec : specs) {
    if (is_npm_archive_path(spec)) {
      std::string content = CLOCHE_TAKE(read_file(spec, kLargestNpmFile));
      const std::string argument = cat("file:", sha256(content), ".tgz");
      request[argument] = std::move(content);
    } else if (is_registry_spec(spec)) {
      request[spec];
    } else {
      return fail("the package ", quote(spec),
                  " is neither an npm package, such as 'zod@^4', nor the path of a .tgz archive; "
                  "options, URLs, repositories and folders are not accepted");
    }
  }
  return request;
}

Expected<void> put_npm_file(const std::string& folder, std::string_view name,
                            std::string_view content) {
  return replace_file(cat(folder, '/', name), content, S_IRUSR);
}

Error explain_npm(const ProgramOutput& npm) {
  if (npm.errors.find(kProgramRefused) != std::string::npos) {
    return fail("a package depends on a git repository, or on code that would have to be built",
                kNpmJailHint);
  }
  if (npm.exit_code == kNoSuchProgram) {
    return fail("there is no npm on PATH; install it (on Debian: apt install npm)");
  }
  std::vector<std::string> lines;
  for (const std::string_view line : split(npm.errors, '\n')) {
    for (const std::string_view mark : {"npm error ", "npm ERR! "}) {
      if (line.starts_with(mark) && lines.size() < kNpmErrorLines &&
          line.find("log of this run") == std::string_view::npos) {
        lines.push_back(printable(line.substr(mark.size())));
      }
    }
  }
  return fail("npm could not install the packages: ",
              lines.empty() ? printable(npm.errors) : join(lines, "; "));
}

/// A package may name any path as its dependency, and npm would hand the guest what is there.
Expected<void> check_npm_sources(const std::string& folder, const NpmRequest& request) {
  const Value lock = CLOCHE_TAKE(
      parse_json(CLOCHE_TAKE(read_file(folder + "/package-lock.json", kLargestNpmFile))));
  if (lock["packages"].entries().empty()) {
    return fail("npm did not list what it installed; it must be of version 7 or later");
  }
  for (const auto& [place, entry] : lock["packages"].entries()) {
    const std::string source(entry["resolved"].text());
    if (!entry["link"].is_null() || !(source.empty() || source.starts_with("https://") ||
                                      source.starts_with("http://") || request.contains(source))) {
      return fail("the dependency ", quote(std::filesystem::path(place.text()).filename().string()),
                  " comes from a path or a repository, and not from a registry", kNpmJailHint);
    }
  }
  return {};
}

Expected<void> install_with_npm(const NpmRequest& request, const std::string& result) {
  // A project of our own, so that npm reads no `.npmrc` of the current folder, which may be a
  // guest's.
  const std::string folder = result + ".project";
  std::error_code error;
  std::filesystem::create_directory(folder, error);
  CLOCHE_TRY(put_npm_file(folder, "package.json", R"({"private": true})"));
  CLOCHE_TRY(put_npm_file(folder, kRefuseProgramsName, kRefusePrograms));
  const char* node_options = std::getenv("NODE_OPTIONS");
  std::vector<std::string> command = {"env",
                                      "--chdir=" + folder,
                                      cat("NODE_OPTIONS=--require=./", kRefuseProgramsName, ' ',
                                          node_options != nullptr ? node_options : ""),
                                      "npm",
                                      "install",
                                      "--ignore-scripts",
                                      "--omit=optional",
                                      "--global=false",
                                      "--package-lock=true",
                                      "--lockfile-version=3",
                                      "--install-links=false",
                                      "--install-strategy=hoisted",
                                      "--no-bin-links",
                                      "--no-audit",
                                      "--no-fund",
                                      "--no-update-notifier",
                                      "--no-color",
                                      "--loglevel=error",
                                      "--"};
  for (const auto& [argument, archive] : request) {
    if (argument.starts_with("file:")) {
      CLOCHE_TRY(put_npm_file(folder, argument.substr(argument.find(':') + 1), archive));
    }
    command.push_back(argument);
  }
  const LongStep step("installing packages with npm");
  const ProgramOutput npm = CLOCHE_TAKE(run_host_program(command));
  if (npm.exit_code != 0) {
    return explain_npm(npm);
  }
  CLOCHE_TRY(check_npm_sources(folder, request));
  // npm's own list has the addresses of the host's registries.
  std::filesystem::remove(folder + "/node_modules/.package-lock.json", error);
  if (!error) {
    std::filesystem::rename(folder + "/node_modules", result, error);
  }
  if (error) {
    return system_error(error.value(), "cannot keep the installed packages");
  }
  return {};
}

}  // namespace

bool is_npm_archive_path(std::string_view spec) {
  return ends_as_npm_archive(spec) && spec.find("://") == std::string::npos &&
         spec.find('\0') == std::string::npos;
}

Expected<std::string> provide_npm_packages(const std::vector<std::string>& specs,
                                           const std::string& state_dir) {
  const NpmRequest request = CLOCHE_TAKE(read_npm_request(specs));
  std::string key;
  for (const auto& [argument, archive] : request) {
    key += argument + '\n';
  }
  const Cache cache(CLOCHE_TAKE(state_folder(state_dir, "packages")));
  return cache.provide("npm-" + sha256(key).substr(0, 32), [&](const std::string& folder) {
    return install_with_npm(request, folder);
  });
}

}  // namespace cloche

#include "images/registry_login.h"

#include <vector>

#include "base/environment.h"
#include "base/errors.h"
#include "base/fd.h"
#include "base/host_programs.h"
#include "base/json.h"
#include "base/paths.h"
#include "images/image_reference.h"

namespace cloche::image {
namespace {

std::vector<std::string> login_files() {
  if (std::string chosen = from_environment("REGISTRY_AUTH_FILE"); !chosen.empty()) {
    return {std::move(chosen)};
  }
  const std::string in_home = from_environment("HOME") + "/.docker";
  return {from_environment("DOCKER_CONFIG", in_home.c_str()) + "/config.json",
          from_environment("XDG_RUNTIME_DIR") + "/containers/auth.json"};
}

/// A key may be a whole URL. Null if no key names the registry.
Value entry_for(const Value& entries, const std::string& registry) {
  for (const auto& [key, entry] : entries.entries()) {
    std::string_view host = key.text();
    if (const std::size_t scheme = host.find("://"); scheme != std::string_view::npos) {
      host.remove_prefix(scheme + 3);
      host = host.substr(0, host.find('/'));
    }
    if (usual_name_of(host) == registry) {
      return entry;
    }
  }
  return {};
}

Expected<RegistryLogin> ask_helper(std::string_view helper, const std::string& registry) {
  const std::string program = cat("docker-credential-", helper);
  const ProgramOutput answer = CLOCHE_TAKE(run_host_program(
      {program, "get"}, registry == kDefaultRegistry ? "https://index.docker.io/v1/" : registry));
  if (answer.exit_code != 0) {
    if (answer.output.find("credentials not found") != std::string::npos) {
      return RegistryLogin{};
    }
    return fail(quote(program), " failed: ", quote(trim(answer.output + answer.errors)));
  }
  const Expected<Value> login = parse_json(answer.output);
  if (!login) {
    return fail(quote(program), " did not answer in JSON");
  }
  const std::string_view user = (*login)["Username"].text();
  const std::string secret((*login)["Secret"].text());
  return user == "<token>" ? RegistryLogin{.refresh_token = secret}
                           : RegistryLogin{secret.empty() ? "" : cat(user, ':', secret)};
}

Expected<RegistryLogin> login_in(const std::string& path, const std::string& registry) {
  // The parser's message could quote a password.
  const Expected<Value> file = parse_json(CLOCHE_TAKE(read_file(path, 16 << 20)));
  if (!file) {
    return fail("it is not JSON");
  }
  const Value own_helper = entry_for((*file)["credHelpers"], registry);
  if (const auto helper = own_helper.text((*file)["credsStore"].text()); !helper.empty()) {
    return ask_helper(helper, registry);
  }
  const Value entry = entry_for((*file)["auths"], registry);
  const std::string_view user = entry["username"].text();
  return RegistryLogin{user.empty() ? CLOCHE_TAKE(from_base64(entry["auth"].text()))
                                    : cat(user, ':', entry["password"].text()),
                       std::string(entry["identitytoken"].text())};
}

}  // namespace

Expected<RegistryLogin> find_login(const std::string& registry) {
  for (const std::string& path : login_files()) {
    if (exists(path)) {
      RegistryLogin login = CLOCHE_TAKE(
          in_context(login_in(path, registry), "cannot use the logins in ", quote(path), ": "));
      if (!login.credentials.empty() || !login.refresh_token.empty()) {
        return login;
      }
    }
  }
  return RegistryLogin{};
}

}  // namespace cloche::image

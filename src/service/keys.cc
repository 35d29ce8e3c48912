#include "service/keys.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/crypto.h"
#include "base/fd.h"
#include "base/json.h"
#include "base/paths.h"
#include "policy/fields.h"
#include "policy/tenant_folder.h"
#include "service/moment.h"
#include "service/record_files.h"

namespace cloche::service {
namespace {

constexpr std::uint32_t kKeyVersion = 1;
constexpr std::size_t kHashDigits = 64;

Expected<Key> read_key(const std::string& path) {
  Key key{std::filesystem::path(path).stem()};
  CLOCHE_TRY(check_tenant_name(key.tenant));
  Quotas& quotas = key.quotas;
  KeyGrants& grants = key.grants;
  // A field that is not known may be a limit, so it is an error.
  CLOCHE_TRY(Fields(CLOCHE_TAKE(read_record(path, kKeyVersion)))
                 .ignore("version")
                 .required("sha256", key.sha256)
                 .optional("created", key.created)
                 .optional("max_sandboxes", quotas.sandboxes)
                 .optional("max_memory", quotas.memory)
                 .optional("max_stored", quotas.stored)
                 .optional("max_kept", quotas.kept)
                 .optional("max_connections", quotas.connections)
                 .optional("rate", quotas.rate)
                 .optional("tiers", grants.tiers)
                 .optional("images", grants.images)
                 .optional("hosts", grants.hosts)
                 .optional("packages", grants.packages)
                 .optional("secrets", grants.secrets)
                 .optional("mounts", grants.mounts)
                 .optional("network", grants.has_network)
                 .optional("mcp_tools", grants.has_mcp_tools)
                 .finish());
  if (!is_hex(key.sha256, kHashDigits)) {
    return fail("sha256: expected 64 hexadecimal digits");
  }
  if (quotas.rate == 0U) {
    return fail("rate: expected a number above 0");
  }
  CLOCHE_TRY(grants.check());
  return key;
}

}  // namespace

Value Key::to_value() const {
  Value::List tiers;
  for (const Tier tier : grants.tiers) {
    tiers.emplace_back(name_of(tier));
  }
  return Value::Map{{"version", kKeyVersion},
                    {"sha256", sha256},
                    {"created", created},
                    {"max_sandboxes", value_of(quotas.sandboxes)},
                    {"max_memory", value_of(quotas.memory)},
                    {"max_stored", value_of(quotas.stored)},
                    {"max_kept", value_of(quotas.kept)},
                    {"max_connections", value_of(quotas.connections)},
                    {"rate", value_of(quotas.rate)},
                    {"tiers", tiers},
                    {"images", value_of(grants.images)},
                    {"hosts", value_of(grants.hosts)},
                    {"packages", value_of(grants.packages)},
                    {"secrets", value_of(grants.secrets)},
                    {"mounts", value_of(grants.mounts)},
                    {"network", grants.has_network},
                    {"mcp_tools", grants.has_mcp_tools}};
}

Expected<KeyFolder> KeyFolder::open(const std::string& folder, const std::string& state_dir) {
  return KeyFolder(
      CLOCHE_TAKE(folder.empty() ? state_folder(state_dir, kKeysFolder) : made_absolute(folder)));
}

Expected<std::string> KeyFolder::file_of(const std::string& tenant) const {
  CLOCHE_TRY(check_tenant_name(tenant));
  return cat(path_, '/', tenant, kRecordEnding);
}

Expected<void> KeyFolder::create(Key key, std::string_view text) const {
  const std::string file = CLOCHE_TAKE(file_of(key.tenant));
  CLOCHE_TRY(key.grants.check());
  CLOCHE_TRY(
      or_errno(::mkdir(path_.c_str(), 0700) == 0 || errno == EEXIST, "cannot make ", quote(path_)));
  key.sha256 = cloche::sha256(text);
  key.created = describe_moment(now());
  // Of two that make the same key at once, only one can link its file.
  const std::string draft = cat(file, '.', random_hex(4));
  CLOCHE_TRY(replace_file(draft, write_json(key.to_value()) + '\n', 0600));
  const int code = ::link(draft.c_str(), file.c_str()) == 0 ? 0 : errno;
  CLOCHE_TRY(remove_record(draft));
  if (code == EEXIST) {
    return fail("the tenant ", quote(key.tenant), " has a key; to replace it, revoke it first");
  }
  return code == 0 ? Expected<void>() : system_error(code, cat("cannot write ", quote(file)));
}

Expected<void> KeyFolder::revoke(const std::string& tenant) const {
  const std::string file = CLOCHE_TAKE(file_of(tenant));
  return exists(file) ? remove_record(file)
                      : fail("there is no key ", quote(tenant), " in ", quote(path_));
}

Expected<KeyFolder::Content> KeyFolder::read() const {
  CLOCHE_TRY(open_file(path_, O_RDONLY | O_DIRECTORY));
  std::vector<std::string> files = paths_in(path_);
  std::ranges::sort(files);
  Content content;
  for (const std::string& file : files) {
    if (!file.ends_with(kRecordEnding)) {
      continue;
    }
    Expected<Key> key = read_key(file);
    if (key && std::ranges::count(content.keys, key->sha256, &Key::sha256) != 0) {
      key = fail("another tenant has the same key");
    }
    if (key) {
      content.keys.push_back(*std::move(key));
    } else if (const int code = key.error().system_code;
               code == EMFILE || code == ENFILE || code == ENOMEM) {
      return key.error();
    } else if (code != ENOENT) {
      content.faults.push_back({cat(quote(file), ": ", key.error().message)});
    }
  }
  return content;
}

}  // namespace cloche::service

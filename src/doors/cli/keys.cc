// `cloche keys`: the keys of a server's tenants.
#include "service/keys.h"

#include <algorithm>
#include <memory>

#include "base/fd.h"
#include "doors/cli/commands.h"
#include "doors/cli/listing.h"
#include "doors/cli/serving.h"
#include "doors/cli/session_flags.h"
#include "policy/traits.h"

namespace cloche::cli {
namespace {

struct KeysFlags {
  std::optional<std::string> name, state_dir, keys;
  std::optional<std::string> sandboxes, memory, stored, kept, connections, rate;
  std::vector<std::string> tiers;
  service::KeyGrants grants;
  bool lacks_network = false;
  bool json = false;
};

Expected<int> create_key(const KeysFlags& flags, const service::KeyFolder& folder) {
  service::Key key{.tenant = *flags.name, .grants = flags.grants};
  service::Quotas& quotas = key.quotas;
  CLOCHE_TRY(apply("--max-sandboxes", flags.sandboxes, parse_cap, quotas.sandboxes));
  CLOCHE_TRY(apply("--max-memory", flags.memory, parse_size, quotas.memory));
  CLOCHE_TRY(apply("--max-stored", flags.stored, parse_size, quotas.stored));
  CLOCHE_TRY(apply("--max-kept", flags.kept, parse_cap, quotas.kept));
  CLOCHE_TRY(apply("--max-connections", flags.connections, parse_cap, quotas.connections));
  CLOCHE_TRY(apply("--rate", flags.rate, parse_cap, quotas.rate));
  for (const std::string& tier : flags.tiers) {
    CLOCHE_TRY(apply("--tier", tier, parse_tier, key.grants.tiers.emplace_back()));
    if (std::ranges::count(all_tiers(), key.grants.tiers.back(), &TierTraits::tier) == 0) {
      return fail("--tier: name each tier that the key may use: wasm, jail, gvisor or vm");
    }
  }
  key.grants.has_network = !flags.lacks_network;
  const std::string text = random_key();
  CLOCHE_TRY(folder.create(key, text));
  Expected<int> shown = print(text + '\n');
  // A key that nobody has seen would only block its name.
  CLOCHE_TRY(shown ? Expected<void>() : folder.revoke(key.tenant));
  return shown;
}

/// As the flags that would make it again.
std::string describe_key(const service::Key& key) {
  std::vector<std::string> words;
  const auto add = [&](std::string_view flag, const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      words.push_back(cat(flag, ' ', printable(value)));
    }
  };
  const service::Quotas& quotas = key.quotas;
  for (const auto& [flag, count] :
       {std::pair("--max-sandboxes", quotas.sandboxes), std::pair("--max-kept", quotas.kept),
        std::pair("--max-connections", quotas.connections), std::pair("--rate", quotas.rate)}) {
    add(flag, count ? std::vector{cat(*count)} : std::vector<std::string>());
  }
  for (const auto& [flag, size] :
       {std::pair("--max-memory", quotas.memory), std::pair("--max-stored", quotas.stored)}) {
    add(flag, size ? std::vector{describe_size(*size)} : std::vector<std::string>());
  }
  for (const Tier tier : key.grants.tiers) {
    add("--tier", {cat(name_of(tier))});
  }
  add("--image", key.grants.images);
  add("--allow-host", key.grants.hosts);
  add("--package", key.grants.packages);
  add("--secret", key.grants.secrets);
  add("--mount", key.grants.mounts);
  if (!key.grants.has_network) {
    words.emplace_back("--no-network");
  }
  if (key.grants.has_mcp_tools) {
    words.emplace_back("--mcp-tools");
  }
  return join(words, " ");
}

Expected<int> list_keys(const KeysFlags& flags, const service::KeyFolder& folder) {
  const service::KeyFolder::Content content = CLOCHE_TAKE(folder.read());
  for (const Error& fault : content.faults) {
    say("this is no key, and opens nothing: " + fault.message);
  }
  std::size_t width = 4;
  Value::List described;
  for (const service::Key& key : content.keys) {
    width = std::max(width, key.tenant.size());
    Value::Map fields = key.to_value().entries();
    std::erase_if(fields, [](const auto& field) {
      return is_among(field.first.text(), {"version", "sha256"});
    });
    fields.emplace(fields.begin(), "name", key.tenant);
    described.emplace_back(std::move(fields));
  }
  constexpr std::size_t kTimeWidth = 24;
  std::string table = cat(padded("NAME", width), padded("CREATED", kTimeWidth), "LIMITS\n");
  for (const service::Key& key : content.keys) {
    table += cat(padded(key.tenant, width), padded(printable(key.created), kTimeWidth),
                 describe_key(key), '\n');
  }
  return flags.json ? print_json(described) : print(table);
}

Expected<int> revoke_key(const KeysFlags& flags, const service::KeyFolder& folder) {
  CLOCHE_TRY(folder.revoke(*flags.name));
  return 0;
}

}  // namespace

Subcommand keys_command() {
  const auto flags = std::make_shared<KeysFlags>();
  const std::vector<Flag> place{
      {"--state-dir", "DIR", "The server's state folder", &flags->state_dir},
      {"--keys", "DIR", "The folder of keys, if the server has --keys", &flags->keys}};
  const Flag name{"name", "NAME", "The tenant", &flags->name};
  const auto command = [&](const char* verb, const char* summary, std::vector<Flag> own,
                           Expected<int> (*body)(const KeysFlags&, const service::KeyFolder&)) {
    own.insert(own.end(), place.begin(), place.end());
    const auto run = [flags, body]() -> Expected<int> {
      if (body != list_keys && !flags->name) {
        return fail("give the tenant's NAME (see --help)");
      }
      return body(*flags, CLOCHE_TAKE(service::KeyFolder::open(flags->keys.value_or(""),
                                                               flags->state_dir.value_or(""))));
    };
    return Subcommand{.name = verb, .summary = summary, .flags = std::move(own), .run = run};
  };
  service::KeyGrants& grants = flags->grants;
  Subcommand create = command(
      "create", "Make a tenant's key, and print it once",
      {name,
       {"--max-sandboxes", "COUNT", "Its sandboxes that run at once", &flags->sandboxes},
       {"--max-memory", "SIZE", "The sum of their memory limits", &flags->memory},
       {"--max-stored", "SIZE", "Its paused sandboxes, snapshots and kept sessions",
        &flags->stored},
       {"--max-kept", "COUNT", "Its sessions that outlast their connections", &flags->kept},
       {"--max-connections", "COUNT", "Its requests and WebSockets at once", &flags->connections},
       {"--rate", "COUNT", "Its requests in a second", &flags->rate},
       {"--tier,--allow-tier", "TIER", "A tier that it may use; the first is its default",
        &flags->tiers},
       {"--image,--allow-image", "NAME", "An image that it may choose", &grants.images},
       {"--allow-host", "HOST[:PORT]", "A host that its code may reach", &grants.hosts},
       {"--no-network", "", "Let its code reach no host", &flags->lacks_network},
       {"--package", "SPEC", "One of the server's packages", &grants.packages},
       {"--secret", "[AS:]NAME[=HOST]", "One of the server's secrets, perhaps under another name",
        &grants.secrets},
       {"--mount", "GUEST", "The server's mount at this path", &grants.mounts},
       {"--mcp-tools", "", "Let it call the tools of the server's --config",
        &grants.has_mcp_tools}},
      create_key);
  create.footer =
      "A key never has more than the server. Unless you name some, it has all of the server's\n"
      "tiers, images, hosts and packages, and none of its secrets, mounts and tools. Without a\n"
      "quota it has a fair share.";
  return {.name = "keys",
          .summary = "Make, list and revoke the keys of a server's tenants",
          .flags = place,
          .subcommands = {std::move(create),
                          command("list", "List the tenants",
                                  {{"--json", "", "Print JSON", &flags->json}}, list_keys),
                          command("revoke", "End a key; what its tenant has stored stays", {name},
                                  revoke_key)}};
}

}  // namespace cloche::cli

#include "policy/option_table.h"

#include <algorithm>
#include <array>

#include "policy/fields.h"
#include "policy/limits.h"

namespace cloche {
namespace {

using enum Option::Client;
using enum Option::Unit;
constexpr bool kNotForCommands = false;

// clang-format off
constexpr auto kOptionTable = std::to_array<Option>({
    {"language", &Options::language, kChoose, "-l,--language", "NAME",
     "The language: python, javascript, typescript, micropython or bash", kPlain, kNotForCommands},
    {"tier", &Options::tier, kChoose, "--tier", "TIER",
     "The kind of sandbox: wasm, jail, gvisor, vm or auto"},
    {"image", &Options::image, kChoose, "--image", "NAME",
     "The root file system of the gvisor and vm tiers; the jail also takes data"},
    {"accel", &Options::accel, kChoose, "--accel", "NAME",
     "How the vm tier runs: kvm, or tcg for slow, insecure emulation"},
    {"timeout", &Options::timeout, kLower, "--timeout", "TIME", "The wall time of one call"},
    {"cpu_time", &Options::cpu_time, kLower, "--cpu-time", "TIME", "The CPU time of one call"},
    {"fuel", &Options::fuel, kLower, "--fuel", "COUNT",
     "A deterministic instruction budget for one call, in the wasm tier", kPlain, kNotForCommands},
    {"grace", &Options::grace, kLower, "--grace", "TIME",
     "How long code has to stop by itself before it is killed"},
    {"memory", &Options::memory, kLower, "--memory", "SIZE",
     "The guest's memory: by default 512 MiB in wasm, else 2 GiB", kBytes},
    {"disk", &Options::disk, kLower, "--disk", "SIZE",
     "The sandbox's own files: by default 256 MiB in wasm, else 2 GiB", kBytes},
    {"processes", &Options::processes, kLower, "--processes", "COUNT",
     "The processes and threads of a native tier: by default 256"},
    {"max_output", &Options::max_output, kLower, "--max-output", "SIZE",
     "The output that is kept of each stream in one call", kBytes},
    {"max_message", &Options::max_message, kLower, "--max-message", "SIZE",
     "One value that crosses the wall, such as a result", kBytes},
    {"max_calls_in_flight", &Options::max_calls_in_flight, kLower, "--max-calls-in-flight", "COUNT",
     "The tool calls and requests that the host works on at once"},
    {"max_http_body", &Options::max_http_body, kLower, "--max-http-body", "SIZE",
     "The body of one HTTP request or response", kBytes},
    {"tools", &Options::tools, kSet, "", "", "The host's functions that code may call"},
    {"mounts", &Options::mounts, kChoose, "--mount", "HOST:GUEST[:rw]",
     "The host's folders and files that code may read, or with rw change"},
    {"allow_hosts", &Options::allow_hosts, kChoose, "--allow-host", "HOST[:PORT]",
     "The hosts that code may reach; *.NAME stands for the subdomains of NAME"},
    {"secrets", &Options::secrets, kChoose, "--secret", "NAME=HOST",
     "Variables whose true values are sent to their hosts, and never shown to code"},
    {"env", &Options::env, kChoose, "--env", "NAME=VALUE",
     "Environment variables; the host's own are never inherited"},
    {"packages", &Options::packages, kChoose, "--package", "SPEC",
     "Requirements or local wheels to install first", kPath, kNotForCommands},
    {"preload", &Options::preload, kSet, "--preload", "MODULE",
     "Python modules that are imported before the first call", kPlain, kNotForCommands},
    {"name", &Options::name, kChoose, "--session", "NAME",
     "The name of a stored session, which is made on first use", kPlain, kNotForCommands},
    {"state_dir", &Options::state_dir, kNothing, "--state-dir", "DIR",
     "Where sessions and packages are kept", kPath},
    {"sleep_after", &Options::sleep_after, kLower, "--sleep-after", "TIME",
     "The idle time after which a session gives up its process", kPlain, kNotForCommands},
});
// clang-format on

template <typename T>
std::string describe_option(const T& value, Option::Unit unit) {
  if constexpr (requires { value.has_value(); }) {
    return value ? describe_option(*value, unit) : "";
  } else if constexpr (std::is_enum_v<T>) {
    return std::string(name_of(value));
  } else if constexpr (std::is_same_v<T, Duration>) {
    return describe_duration(value);
  } else if constexpr (std::is_integral_v<T>) {
    return unit == kBytes ? describe_size(value) : cat(value);
  } else {
    return "";
  }
}

template <typename T>
void read_option(Fields& fields, const Option& option, T& target) {
  if constexpr (std::is_same_v<T, std::uint64_t> ||
                std::is_same_v<T, std::optional<std::uint64_t>>) {
    if (Size size; option.unit == kBytes) {
      fields.optional(option.name, size);
      target = size.bytes;
      return;
    }
  }
  fields.optional(option.name, target);
}

}  // namespace

std::string Option::describe(const Options& options) const {
  return std::visit([&](auto field) { return describe_option(options.*field, unit); }, member);
}

std::span<const Option> option_table() { return kOptionTable; }

const Option* find_option(std::string_view name) {
  const auto* found = std::ranges::find(kOptionTable, name, &Option::name);
  return found != kOptionTable.end() ? found : nullptr;
}

Expected<OptionRequest> OptionRequest::read(Value json) {
  OptionRequest request;
  Fields fields(std::move(json));
  for (const Option& option : kOptionTable) {
    if (fields.has(option.name)) {
      std::visit([&](auto field) { read_option(fields, option, request.values.*field); },
                 option.member);
      request.members_.push_back(option.member);
    } else {
      fields.ignore(option.name);
    }
  }
  CLOCHE_TRY(fields.finish());
  return request;
}

bool OptionRequest::has(const Option::Member& member) const {
  return std::ranges::count(members_, member) > 0;
}

}  // namespace cloche

// `cloche sessions`: the stored sessions of a state folder.
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "base/errors.h"
#include "base/exact_text.h"
#include "base/json.h"
#include "doors/cli/commands.h"
#include "doors/cli/listing.h"
#include "policy/traits.h"
#include "session/store/snapshot.h"
#include "session/store/store.h"

namespace cloche::cli {
namespace {

constexpr std::uint64_t kMostMemory = std::uint64_t{4} << 30;
/// For moving a machine, which does not run it: the session that does checks its own limits.
constexpr std::uint64_t kMostDisk = std::uint64_t{64} << 30;

struct SessionsFlags {
  std::optional<std::string> state_dir, tenant, name, file, output, call, reason;
  bool json = false;

  Options options() const {
    return {.memory = kMostMemory,
            .disk = kMostDisk,
            .state_dir = state_dir.value_or(""),
            .tenant = tenant.value_or("")};
  }
};

std::string_view status_of(const Store::Summary& summary) {
  if (!summary.decision) {
    return summary.status;
  }
  return summary.decision->approved ? "approved" : "denied";
}

Value::Map describe(const Store::Summary& summary) {
  return {{"name", summary.name},
          {"language", summary.language},
          {"tier", summary.tier},
          {"status", status_of(summary)},
          {"created", timestamp(summary.created)},
          {"updated", timestamp(summary.updated)}};
}

std::string describe(const Pending& pending) {
  return cat(exact_text(pending.tool), " with ", exact_text(pending.arguments));
}

/// JSON would show some arguments as others, such as infinity as null, so those are only in `text`.
Value describe_in_json(const Pending& pending) {
  const Value arguments = pending.arguments;
  return Value::Map{{"id", pending.id},
                    {"tool", pending.tool},
                    {"arguments", is_exact_json(arguments) ? arguments : Value()},
                    {"text", exact_text(arguments)}};
}

Expected<int> list(const SessionsFlags& flags, Store& store) {
  const std::vector<Store::Summary> sessions = CLOCHE_TAKE(store.list());
  Value::List described;
  std::size_t width = 4;
  for (const Store::Summary& session : sessions) {
    described.emplace_back(describe(session));
    width = std::max(width, session.name.size());
  }
  if (flags.json) {
    return print_json(described);
  }
  std::string table = cat(padded("NAME", width), padded("LANGUAGE", 11), padded("TIER", 6),
                          padded("STATUS", 8), "UPDATED\n");
  for (const Store::Summary& session : sessions) {
    table += cat(padded(session.name, width), padded(session.language, 11), padded(session.tier, 6),
                 padded(status_of(session), 8), timestamp(session.updated), '\n');
  }
  return print(table);
}

Expected<int> show(const SessionsFlags& flags, Store& store) {
  Value::Map fields = describe(CLOCHE_TAKE(store.get(*flags.name)));
  const SessionState state = CLOCHE_TAKE(store.load(*flags.name));
  const Pending* pending = state.run && state.run->gate ? &state.run->gate->pending : nullptr;
  std::string text;
  for (const auto& [key, value] : fields) {
    text += cat(padded(key.text(), 8), value.text(), '\n');
  }
  if (pending != nullptr) {
    text +=
        cat(padded("call", 8), pending->id, '\n', padded("pending", 8), describe(*pending), '\n');
  }
  Value::List effects;
  for (const auto& [effect, time] : CLOCHE_TAKE(store.effects(*flags.name))) {
    effects.emplace_back(
        Value::Map{{"kind", effect.kind}, {"target", effect.target}, {"time", timestamp(time)}});
    text += cat(padded("effect", 8), timestamp(time), "  ", padded(effect.kind, 5),
                exact_text(effect.target), '\n');
  }
  if (!flags.json) {
    return print(text);
  }
  fields.emplace_back("pending", pending != nullptr ? describe_in_json(*pending) : Value());
  fields.emplace_back("effects", std::move(effects));
  return print(exact_text(fields) + '\n');
}

Expected<int> export_session(const SessionsFlags& flags, Store& store) {
  const std::string path = flags.output.value_or(flags.file.value_or("-"));
  if (path == "-" && ::isatty(STDOUT_FILENO) != 0) {
    return fail("an export is binary: name a FILE, or redirect standard output");
  }
  const std::string bytes =
      CLOCHE_TAKE(write_portable_snapshot(CLOCHE_TAKE(store.load(*flags.name)), flags.options()));
  CLOCHE_TRY(path == "-" ? write_all(STDOUT_FILENO, bytes) : replace_file(path, bytes, 0600));
  return 0;
}

Expected<int> import_session(const SessionsFlags& flags, Store& store) {
  if (!flags.file) {
    return fail("give the FILE to import, or - for standard input");
  }
  const std::string bytes =
      CLOCHE_TAKE(*flags.file == "-" ? read_all(STDIN_FILENO, kMostMemory, "standard input")
                                     : read_file(*flags.file, kMostMemory));
  Options options = flags.options();
  SessionState state = CLOCHE_TAKE(open_snapshot(bytes, options));
  options.language = state.language;
  CLOCHE_TRY(make_storable(state, options));
  if (!traits_of(state.tier).is_native) {
    // It compiles the guest now if it must, so that one that cannot be used is refused here.
    CLOCHE_TRY(wasm::find_guest(options, state.history.guest_id, /*metered=*/false));
  }
  const QueuedLock lock = CLOCHE_TAKE(store.lock(*flags.name, {}));
  CLOCHE_TRY(store.create(*flags.name, state));
  return 0;
}

Expected<int> remove(const SessionsFlags& flags, Store& store) {
  const QueuedLock lock = CLOCHE_TAKE(store.lock(*flags.name, [] { return true; }));
  CLOCHE_TRY(store.remove(*flags.name));
  return 0;
}

template <bool Approve>
Expected<int> decide(const SessionsFlags& flags, Store& store) {
  const SessionState state = CLOCHE_TAKE(store.load(*flags.name));
  if (!state.run || !state.run->gate) {
    return fail("the session ", quote(*flags.name), " has no call that waits for approval");
  }
  const Pending& pending = state.run->gate->pending;
  if (flags.call && *flags.call != pending.id) {
    return fail("the call that waits in the session ", quote(*flags.name), " is not ",
                quote(*flags.call), "; see `cloche sessions show`");
  }
  CLOCHE_TRY(store.decide(*flags.name, pending.id, Approve, flags.reason.value_or("")));
  return print(cat(Approve ? "Approved " : "Denied ", describe(pending),
                   ". The call goes on when the session is resumed.\n"));
}

}  // namespace

Subcommand sessions_command() {
  const auto flags = std::make_shared<SessionsFlags>();
  const Flag state_dir{"--state-dir", "DIR", "Where sessions are kept", &flags->state_dir};
  const Flag name{"name", "NAME", "The session", &flags->name};
  const Flag json{"--json", "", "Print JSON", &flags->json};
  const Flag call{"--call", "ID", "Answer only if this is the call that waits, as `show` names it",
                  &flags->call};
  const auto command = [&](const char* verb, const char* summary, std::vector<Flag> own,
                           Expected<int> (*body)(const SessionsFlags&, Store&)) {
    own.push_back(state_dir);
    own.push_back({"--tenant", "NAME", "Whose sessions, among a server's tenants", &flags->tenant});
    return Subcommand{.name = verb,
                      .summary = summary,
                      .flags = std::move(own),
                      .run = [flags, body]() -> Expected<int> {
                        if (body != list && !flags->name) {
                          return fail("give the session's NAME (see --help)");
                        }
                        Store store = CLOCHE_TAKE(Store::of(flags->options()));
                        return body(*flags, store);
                      }};
  };
  return {
      .name = "sessions",
      .summary = "List, inspect, move and approve stored sessions",
      .flags = {state_dir},
      .subcommands =
          {
              command("list", "List the sessions", {json}, list),
              command("show", "Show a session's pending call and its effects", {name, json}, show),
              command(
                  "export", "Write a session and its guest to one file",
                  {name,
                   {"file", "FILE", "Where to write; by default, standard output", &flags->file},
                   {"-o,--output", "FILE", "The same", &flags->output}},
                  export_session),
              command(
                  "import", "Store an export or a snapshot under a name",
                  {name, {"file", "FILE", "What to read, or - for standard input", &flags->file}},
                  import_session),
              command("remove", "Delete a session", {name}, remove),
              command("approve", "Say yes to the call at which a session paused", {name, call},
                      decide<true>),
              command(
                  "deny", "Say no to it",
                  {name,
                   call,
                   {"--reason", "TEXT", "Why; the code gets it in its ToolError", &flags->reason}},
                  decide<false>),
              prune_command(state_dir),
          },
  };
}

}  // namespace cloche::cli

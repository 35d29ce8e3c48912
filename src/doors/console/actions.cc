// What the console does to sandboxes, and within them.
#include <algorithm>

#include "base/errors.h"
#include "doors/console/routes.h"
#include "http/status.h"
#include "policy/fields.h"
#include "service/admission.h"
#include "service/downloads.h"
#include "service/log.h"
#include "session/computer/paths.h"
#include "session/history/abridger.h"

namespace cloche::console {
namespace {

constexpr std::size_t kLongestName = 100;
constexpr std::size_t kLongestReason = 1000;
constexpr std::size_t kMostListedFiles = 1000;
/// A session's file is read whole.
constexpr std::uint64_t kLargestSessionFile = 32 << 20;
constexpr std::uint64_t kRoomInTrial = 512 << 10;

Expected<void> as_invalid(const Expected<void>& read) {
  return read ? read : refusal(ErrorKind::kInvalid, read.error().message);
}

Expected<Value> after(const Asked& asked, std::string_view action, const Expected<void>& done) {
  CLOCHE_TRY(done);
  service::log("console", {{"action", action},
                           {"by", asked.viewer()},
                           {"tenant", asked.tenant.name()},
                           {"sandbox", asked.id}});
  return Value::Map{};
}

/// Calls `look` with the `Computer` or the `Session`. A kept session is opened for that long.
template <typename OnComputer, typename OnSession>
Expected<Value> look_inside(const Asked& asked, const OnComputer& on_computer,
                            const OnSession& on_session) {
  const auto as_guests = [](Expected<Value> seen) {
    return seen ? std::move(seen) : http::as_guest_error(seen.error());
  };
  service::Registry& registry = asked.tenant.registry();
  if (const auto hosted = registry.find<service::HostedComputer>(asked.id)) {
    return as_guests(on_computer(*CLOCHE_TAKE(hosted->computer())));
  }
  // A wasm session's files wait for its cell.
  const InterruptibleWaits waits([&] { return asked.exchange.client_has_gone(); });
  if (const auto hosted = registry.find<service::HostedSession>(asked.id)) {
    const service::Hosted::Use use = hosted->use();
    if (const std::shared_ptr<Session> session = hosted->session()) {
      return as_guests(on_session(*session));
    }
  }
  if (!asked.tenant.kept().find(asked.id)) {
    return refusal(ErrorKind::kNotFound, "the sandbox ", quote(asked.id),
                   " is not open, and its files cannot be read");
  }
  service::KeptSessions::Opened opened = CLOCHE_TAKE(asked.tenant.kept().connect(asked.id, {}));
  const std::shared_ptr<Session> session = opened.hosted->session();
  Expected<Value> seen = session ? as_guests(on_session(*session)) : fail("the session is closed");
  opened.use = nullptr;
  opened.hosted->let_go();
  return seen;
}

Value describe_file(std::string_view name, std::string_view type, std::uint64_t size) {
  return Value::Map{{"name", to_valid_utf8(name)}, {"type", type}, {"size", size}};
}

/// A computer's cells run in its home folder.
std::string path_in_computer(const std::string& path) {
  return path.starts_with('/') ? path : cat(computer::kHome, '/', path);
}

}  // namespace

Expected<Value> answer_call(const Asked& asked) {
  std::string call;
  std::string person;
  service::Answer answer{.through = "console"};
  CLOCHE_TRY(as_invalid(Fields(asked.body)
                            .required("call", call)
                            .required("approve", answer.approve)
                            .optional("reason", answer.reason)
                            .optional("by", person)
                            .finish()));
  if (person.size() > kLongestName || answer.reason.size() > kLongestReason) {
    return refusal(ErrorKind::kInvalid, "a name may have ", kLongestName, " bytes, and a reason ",
                   kLongestReason);
  }
  answer.by = person.empty() ? asked.viewer() : cat(person, " (", asked.viewer(), ')');
  return after(asked, answer.approve ? "approve" : "refuse",
               service::answer_call(asked.tenant, asked.id, call, answer));
}

Expected<Value> pause_sandbox(const Asked& asked) {
  return after(asked, "pause", service::pause_sandbox(asked.tenant, asked.id));
}

Expected<Value> kill_sandbox(const Asked& asked) {
  return after(asked, "kill", service::kill_sandbox(asked.tenant, asked.id));
}

Expected<Value> try_code(const Asked& asked) {
  std::string code;
  std::optional<Language> language;
  std::optional<Tier> tier;
  CLOCHE_TRY(as_invalid(Fields(asked.body)
                            .required("code", code)
                            .optional("language", language)
                            .optional("tier", tier)
                            .finish()));
  const Options options = CLOCHE_TAKE(service::admit_run(
      asked.tenant.offer(),
      OptionRequest().ask(&Options::language, language).ask(&Options::tier, tier), code));
  const std::shared_ptr<void> reservation = CLOCHE_TAKE(asked.tenant.kept().reserve(options));
  const Result result = CLOCHE_TAKE(
      run(code, options, {.should_interrupt = [&] { return asked.exchange.client_has_gone(); }}));
  const Substitutions none;
  history::Abridger abridger(none, kRoomInTrial);
  Value::Map entry{{"wall_ms", result.usage.wall_ms},
                   {"stdout", abridger.text(result.stdout_data)},
                   {"stderr", abridger.text(result.stderr_data)}};
  abridger.add_result(entry, result);
  entry.emplace_back("hint", result.error ? abridger.text(result.error->hint) : "");
  entry.emplace_back("truncated", result.truncated || abridger.has_cut());
  return entry;
}

Expected<Value> list_files(const Asked& asked) {
  const std::string path = asked.query("path").empty() ? "." : asked.query("path");
  const auto listing = [](const auto& all, const auto& name_of_file) {
    Value::List files;
    for (std::size_t i = 0; i < std::min(all.size(), kMostListedFiles); ++i) {
      files.push_back(describe_file(name_of_file(all[i]), all[i].type, all[i].size));
    }
    return Value(Value::Map{{"files", std::move(files)}, {"count", all.size()}});
  };
  return look_inside(
      asked,
      [&](Computer& computer) -> Expected<Value> {
        return listing(
            CLOCHE_TAKE(computer.list(path_in_computer(path))),
            [](const FileStatus& file) { return file.path.substr(file.path.rfind('/') + 1); });
      },
      [&](Session& session) -> Expected<Value> {
        return listing(CLOCHE_TAKE(session.list_files(path)),
                       [](const FileEntry& file) { return file.name; });
      });
}

Expected<Value> send_file(const Asked& asked) {
  const std::string path = asked.query("path");
  if (path.empty()) {
    return refusal(ErrorKind::kInvalid, "path: it is missing");
  }
  return look_inside(
      asked,
      [&](Computer& computer) -> Expected<Value> {
        CLOCHE_TRY(service::send_file(computer, path_in_computer(path), asked.exchange));
        return Value();
      },
      [&](Session& session) -> Expected<Value> {
        CLOCHE_TRY(asked.exchange.hold(
            std::min(kLargestSessionFile, CLOCHE_TAKE(session.stat_file(path)).size)));
        asked.exchange.respond(
            {.status = 200,
             .headers = {{"Content-Type", "application/octet-stream"},
                         {"X-Content-Type-Options", "nosniff"},
                         {"Content-Security-Policy", "sandbox"}},
             .body = CLOCHE_TAKE(session.read_small_file(path, kLargestSessionFile))});
        return Value();
      });
}

}  // namespace cloche::console

#include "service/overview.h"

#include <algorithm>
#include <map>

#include "policy/traits.h"
#include "service/handles.h"
#include "session/store/store.h"

namespace cloche::service {
namespace {

Error no_such_sandbox(std::string_view id) {
  return refusal(ErrorKind::kNotFound, "the sandbox ", quote(id), " was not found");
}

SandboxSummary summary_of(HostedComputer& computer) {
  SandboxSummary summary = computer.peek([](const Record& record) {
    return SandboxSummary{.id = record.id,
                          .name = record.name,
                          .door = record.door == "langsmith" ? record.door : "e2b",
                          .tier = cat(name_of(record.tier)),
                          .language = cat(name_of(Language::kPython)),
                          .state = record.paused ? "paused" : "running",
                          .is_kept = record.paused || record.auto_pause || record.resumed,
                          .created = record.started,
                          .memory_limit = record.paused ? 0 : record.memory};
  });
  if (const auto sample = computer.latest_sample(); sample && summary.state == "running") {
    summary.cpu = sample->usage.cpu;
    summary.memory = sample->usage.memory;
  }
  return summary;
}

SandboxSummary summary_of(const HostedSession& hosted, const Session& session) {
  const Options& options = session.options();
  const Usage usage = session.usage();
  return {.id = hosted.id(),
          .name = options.name == hosted.id() ? "" : options.name,
          .door = dynamic_cast<const ClientSession*>(&hosted) != nullptr ? "sdk" : "mcp",
          .tier = cat(name_of(options.tier)),
          .language = cat(name_of(options.language)),
          .state = session.pending() ? "waiting" : "running",
          .is_kept = !options.name.empty(),
          .created = hosted.started(),
          .cpu = std::chrono::duration_cast<Duration>(
              std::chrono::duration<double, std::milli>(usage.cpu_ms)),
          .memory = usage.peak_memory_bytes,
          .memory_limit = options.memory.value_or(0)};
}

/// Its name in the store, if it is the server's. The operator's store may hold local sessions too.
Expected<std::string> stored_name_of(Tenant& tenant, const std::string& id) {
  if (const auto kept = tenant.kept().find(id)) {
    return kept->stored_name();
  }
  if (is_handle(id) && CLOCHE_TAKE(CLOCHE_TAKE(Store::of(tenant.offer().options)).find(id))) {
    return id;
  }
  return no_such_sandbox(id);
}

template <typename Kind>
std::shared_ptr<Kind> find_open(Tenant& tenant, const std::string& id_or_name) {
  const auto kept = tenant.kept().find(id_or_name);
  return tenant.registry().find<Kind>(kept ? kept->id : id_or_name);
}

}  // namespace

Expected<std::vector<SandboxSummary>> list_sandboxes(Tenant& tenant) {
  std::map<std::string, SandboxSummary> by_id;
  std::map<std::string, KeptSessions::Summary> kept;
  for (const KeptSessions::Summary& session : tenant.kept().list()) {
    kept.emplace(session.stored_name(), session);
  }
  for (const Store::Summary& stored :
       CLOCHE_TAKE(CLOCHE_TAKE(Store::of(tenant.offer().options)).list())) {
    const auto own = kept.find(stored.name);
    if (own == kept.end() && !(is_handle(stored.name) && stored.status == "paused")) {
      continue;
    }
    const bool is_sdk = own != kept.end();
    const std::string& id = is_sdk ? own->second.id : stored.name;
    by_id[id] = {
        .id = id,
        .name = is_sdk ? own->second.name : "",
        .door = is_sdk ? "sdk" : "mcp",
        .tier = stored.tier,
        .language = stored.language,
        .state = stored.status == "paused" ? "waiting" : "paused",
        .is_kept = true,
        .created = is_sdk ? own->second.created : static_cast<Moment>(stored.created) * 1000};
  }
  for (const auto& hosted : tenant.registry().all<HostedSession>()) {
    if (const std::shared_ptr<Session> session = hosted->session()) {
      SandboxSummary& summary = by_id[hosted->id()];
      const Moment created = summary.created;
      summary = summary_of(*hosted, *session);
      summary.created = created != 0 ? created : summary.created;
    }
  }
  for (const auto& computer : tenant.computers().all()) {
    by_id[computer->id()] = summary_of(*computer);
  }
  std::vector<SandboxSummary> all;
  all.reserve(by_id.size());
  for (auto& [id, summary] : by_id) {
    all.push_back(std::move(summary));
  }
  std::ranges::sort(all, std::greater(), &SandboxSummary::created);
  return all;
}

bool has_sandbox(Tenant& tenant, const std::string& id_or_name) {
  return tenant.kept().find(id_or_name) || tenant.registry().find<Hosted>(id_or_name);
}

Expected<std::vector<WaitingCall>> waiting_calls(Tenant& tenant) {
  std::vector<WaitingCall> calls;
  for (SandboxSummary& sandbox : CLOCHE_TAKE(list_sandboxes(tenant))) {
    if (sandbox.state != "waiting") {
      continue;
    }
    const auto hosted = tenant.registry().find<HostedSession>(sandbox.id);
    // One that is damaged, or has just been removed, must not hide the others.
    auto question = hosted ? hosted->question()
                           : stored_question(tenant.offer().options,
                                             sandbox.name.empty() ? sandbox.id : sandbox.name);
    if (question && *question) {
      calls.push_back({std::move(sandbox), **std::move(question)});
    }
  }
  return calls;
}

Expected<void> answer_call(Tenant& tenant, const std::string& id, const std::string& call,
                           const Answer& answer) {
  if (const auto hosted = find_open<HostedSession>(tenant, id)) {
    return hosted->answer(call, answer);
  }
  return answer_stored(tenant.offer().options, CLOCHE_TAKE(stored_name_of(tenant, id)), call,
                       answer);
}

Expected<void> pause_sandbox(Tenant& tenant, const std::string& id) {
  if (const auto computer = tenant.registry().find<HostedComputer>(id)) {
    return computer->pause(/*memory=*/true);
  }
  const auto hosted = find_open<HostedSession>(tenant, id);
  const std::shared_ptr<Session> session = hosted ? hosted->session() : nullptr;
  if (!session) {
    CLOCHE_TRY(stored_name_of(tenant, id));
    return {};
  }
  if (session->pending() && !traits_of(session->options().tier).saves_memory) {
    return refusal(ErrorKind::kConflict, "a jail cannot pause while its call waits for approval");
  }
  session->interrupt();
  const auto client = std::dynamic_pointer_cast<ClientSession>(hosted);
  CLOCHE_TRY(client ? tenant.kept().keep(*client) : Expected<void>());
  CLOCHE_TRY(session->sleep());
  // One that a client has stays open, and wakes at its next call.
  if (client) {
    client->end_if_idle_for({});
  }
  return {};
}

Expected<void> kill_sandbox(Tenant& tenant, const std::string& id) {
  if (const auto computer = tenant.registry().find<HostedComputer>(id)) {
    return computer->end("killed");
  }
  if (tenant.kept().find(id)) {
    return tenant.kept().remove(id);
  }
  const auto hosted = tenant.registry().find<HostedSession>(id);
  if (hosted) {
    hosted->end();
  }
  const Expected<std::string> name = stored_name_of(tenant, id);
  if (!name) {
    return hosted && name.error().kind == ErrorKind::kNotFound ? Expected<void>() : name.error();
  }
  return CLOCHE_TAKE(Store::of(tenant.offer().options)).remove_when_free(*name);
}

Expected<Options> place_of(Tenant& tenant, const std::string& id) {
  Options options = tenant.offer().options;
  const auto kept = tenant.kept().find(id);
  options.id = kept ? kept->id : id;
  const Expected<std::string> name = stored_name_of(tenant, id);
  if (!name && !has_sandbox(tenant, id)) {
    return name.error();
  }
  options.name = name ? *name : "";
  return options;
}

}  // namespace cloche::service

// What the console shows, and changes nothing by showing.
#include <algorithm>
#include <map>
#include <tuple>

#include "base/errors.h"
#include "base/exact_text.h"
#include "base/json.h"
#include "doors/console/routes.h"
#include "policy/traits.h"
#include "session/history/history.h"

namespace cloche::console {
namespace {

constexpr std::uint64_t kUsualHistories = 50;
constexpr std::uint64_t kMostApprovals = 100;
/// Once the inbox has this much text, the other calls wait until these have been answered.
constexpr std::uint64_t kLargestInbox = 16 << 20;

/// All that the key may see, unless the query names one.
std::vector<service::Tenant*> tenants_listed(const Asked& asked) {
  if (http::query_value(asked.exchange.request(), "tenant")) {
    return {&asked.tenant};
  }
  std::vector<service::Tenant*> all;
  for (const auto& tenant : asked.tenants) {
    all.push_back(tenant.get());
  }
  return all;
}

Value describe_sandbox(const service::Tenant& tenant, const service::SandboxSummary& sandbox) {
  return Value::Map{{"id", sandbox.id},
                    {"name", sandbox.name},
                    {"tenant", tenant.name()},
                    {"door", sandbox.door},
                    {"tier", sandbox.tier},
                    {"language", sandbox.language},
                    {"state", sandbox.state},
                    {"kept", sandbox.is_kept},
                    {"created", service::describe_moment(sandbox.created)},
                    {"cpu_ms", sandbox.cpu / std::chrono::milliseconds(1)},
                    {"memory", sandbox.memory},
                    {"memory_limit", sandbox.memory_limit}};
}

bool has_word(std::initializer_list<std::string_view> texts, const std::string& word) {
  return word.empty() || std::ranges::any_of(texts, [&](std::string_view text) {
           return lowercase(text).find(word) != std::string::npos;
         });
}

/// Each name and value is exact text, since a browser's JSON would round a large integer.
Value::Map describe_call(const Pending& call, std::uint64_t& bytes) {
  Value::List arguments;
  for (const auto& [name, value] : call.arguments) {
    Value::List& pair = *arguments.emplace_back(Value::List{exact_text(name), exact_text(value)})
                             .get<Value::List>();
    bytes += pair[0].text().size() + pair[1].text().size();
  }
  return {{"tool", call.tool}, {"arguments", std::move(arguments)}};
}

}  // namespace

Expected<Value> describe_viewer(const Asked& asked) {
  const Offer& offer = asked.tenant.offer();
  Value::Map tiers;
  for (const Tier tier : offer.tiers) {
    Value::List languages;
    for (const LanguageTraits& language : all_languages()) {
      if (runs(tier, language.language)) {
        languages.emplace_back(language.name);
      }
    }
    tiers.emplace_back(name_of(tier), std::move(languages));
  }
  return Value::Map{{"name", asked.viewer()},
                    {"is_operator", asked.tenants.front()->name().empty()},
                    {"version", version()},
                    {"tiers", std::move(tiers)},
                    {"keeps_history", offer.options.history_size > 0}};
}

Expected<Value> list_sandboxes(const Asked& asked) {
  const std::uint64_t limit = CLOCHE_TAKE(asked.number("limit", UINT64_MAX));
  const std::string word = lowercase(asked.query("match"));
  std::vector<std::pair<const service::Tenant*, service::SandboxSummary>> found;
  for (service::Tenant* tenant : tenants_listed(asked)) {
    for (service::SandboxSummary& each : CLOCHE_TAKE(service::list_sandboxes(*tenant))) {
      if (has_word({each.id, each.name, tenant->name(), each.door, each.tier, each.state}, word)) {
        found.emplace_back(tenant, std::move(each));
      }
    }
  }
  std::ranges::sort(found, std::greater(), [](const auto& entry) {
    const service::SandboxSummary& each = entry.second;
    return std::tuple(each.state == "waiting", each.state == "running", each.created,
                      std::string_view(each.id));
  });
  Value::List sandboxes;
  for (std::size_t i = 0; i < found.size() && i < limit; ++i) {
    sandboxes.push_back(describe_sandbox(*found[i].first, found[i].second));
  }
  Value::Map counts;
  for (const std::string_view state : {"running", "waiting", "paused"}) {
    counts.emplace_back(state, std::ranges::count_if(found, [&](const auto& entry) {
                          return entry.second.state == state;
                        }));
  }
  return Value::Map{{"sandboxes", std::move(sandboxes)}, {"counts", std::move(counts)}};
}

Expected<Value> list_approvals(const Asked& asked) {
  std::vector<std::pair<const service::Tenant*, service::WaitingCall>> found;
  for (service::Tenant* tenant : tenants_listed(asked)) {
    for (service::WaitingCall& waiting : CLOCHE_TAKE(service::waiting_calls(*tenant))) {
      if (!waiting.question.answer) {
        found.emplace_back(tenant, std::move(waiting));
      }
    }
  }
  // The oldest comes first, so that a new one does not move those that a person is reading.
  std::ranges::sort(found, {}, [](const auto& entry) {
    return std::pair(entry.second.sandbox.created, std::string_view(entry.second.sandbox.id));
  });
  const std::uint64_t limit = CLOCHE_TAKE(asked.number("limit", kMostApprovals));
  Value::List approvals;
  for (std::uint64_t bytes = 0;
       approvals.size() < std::min<std::uint64_t>(found.size(), limit) && bytes < kLargestInbox;) {
    const auto& [tenant, waiting] = found[approvals.size()];
    Value::Map fields = describe_call(waiting.question.call, bytes);
    fields.emplace_back("call", waiting.question.call.id);
    fields.emplace_back("others", waiting.question.call.others.size());
    fields.emplace_back("sandbox", describe_sandbox(*tenant, waiting.sandbox));
    approvals.emplace_back(std::move(fields));
  }
  return Value::Map{{"approvals", std::move(approvals)}, {"count", found.size()}};
}

Expected<Value> list_histories(const Asked& asked) {
  const std::uint64_t limit = CLOCHE_TAKE(asked.number("limit", kUsualHistories));
  const std::string word = lowercase(asked.query("match"));
  std::multimap<history::Millis, Value, std::greater<>> found;
  for (service::Tenant* tenant : tenants_listed(asked)) {
    const auto is_wanted = [&](const history::Summary& each) {
      const Value& of = each.subject;
      // The operator's folder may hold the histories of local sessions too.
      return !of["id"].is_null() && each.updated >= each.head.cutoff() &&
             !service::has_sandbox(*tenant, cat(of["id"].text())) &&
             has_word({of["id"].text(), of["name"].text(), tenant->name(), of["tier"].text()},
                      word);
    };
    for (history::Summary& each : history::list(
             CLOCHE_TAKE(history::folder_of(tenant->offer().options)), limit, is_wanted)) {
      Value::Map fields = each.subject.entries();
      fields.emplace_back("tenant", tenant->name());
      fields.emplace_back("updated", service::describe_moment(each.updated));
      found.emplace(each.updated, std::move(fields));
    }
  }
  Value::List histories;
  for (auto each = found.begin(); each != found.end() && histories.size() < limit; ++each) {
    histories.push_back(std::move(each->second));
  }
  return Value::Map{{"histories", std::move(histories)}};
}

Expected<Value> read_history(const Asked& asked) {
  const Expected<Options> live = service::place_of(asked.tenant, asked.id);
  Options place = live ? *live : asked.tenant.offer().options;
  place.id = live ? live->id : asked.id;
  // With no records, to tell cheaply whether a reader has them all.
  std::optional<history::Page> page = CLOCHE_TAKE(history::read(place, 0));
  if (!live && (!page || page->subject["id"].is_null())) {
    return live.error();
  }
  if (page && page->version == CLOCHE_TAKE(asked.number("unless", 0))) {
    return Value::Map{{"version", page->version}};
  }
  page = CLOCHE_TAKE(history::read(place, CLOCHE_TAKE(asked.number("bytes", UINT64_MAX))))
             .value_or(history::Page());
  Value::Map fields{
      {"version", page->version}, {"whole", page->is_whole}, {"subject", page->subject}};
  // A browser's JSON would round a large integer, and hide what is invisible.
  for (Value& entry : page->entries) {
    for (const std::string_view key : {"inputs", "arguments", "result"}) {
      if (const std::string name = cat(key, "_text");
          !entry[key].is_null() && entry[name].is_null()) {
        std::string text = exact_text(entry[key]);
        entry.get<Value::Map>()->emplace_back(name, std::move(text));
      }
    }
  }
  fields.emplace_back("entries", std::move(page->entries));
  return fields;
}

}  // namespace cloche::console

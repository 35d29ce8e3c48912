#include "doors/mcp/server/server.h"

#include "base/background.h"
#include "base/environment.h"
#include "base/text.h"
#include "doors/mcp/server/search.h"
#include "doors/mcp/server/tool_list.h"
#include "service/traces/activity.h"

namespace cloche::mcp {
namespace {

constexpr std::size_t kMostRunning = 256;
constexpr std::size_t kMostSubscriptions = 256;
/// Some clients drop a server that has not listed its tools in ten seconds.
constexpr std::chrono::seconds kWaitForUpstreams{8};
/// A client may take a longer silence at the start for that of a server of another era.
constexpr std::chrono::seconds kWaitForInstructions{2};

enum Era : std::uint8_t { kLegacy = 1, kModern = 2, kEither = kLegacy | kModern };

/// The first revision whose results may link to resources. Revisions are dates, and sort as text.
constexpr std::string_view kFirstWithLinks = "2025-06-18";
/// In the modern era a resource that is not there is a bad parameter.
constexpr std::int64_t kLegacyNoSuchResource = -32002;

Value capabilities(Era era) {
  return Value::Map{{"tools", Value::Map{{"listChanged", true}}},
                    {"resources", Value::Map{{"listChanged", era == kLegacy}}}};
}

bool has_forms(const Value& client_capabilities) {
  const Value& modes = client_capabilities["elicitation"];
  return modes.get<Value::Map>() != nullptr && (!modes["form"].is_null() || modes["url"].is_null());
}

/// These show their model the structured content in place of all else. No capability says so.
bool hides_content(const Value& client) {
  const std::string name = lowercase(client["name"].text());
  return name.starts_with("claude-code") || name.starts_with("claude code") ||
         name.starts_with("codex") || from_environment("CLOCHE_MCP_IMAGES_FIRST") == "1";
}

/// The answer depends on the operator's set-up, and may change at any time.
Value::Map not_cached(Value::Map result, const Caller& caller) {
  if (caller.is_modern) {
    result.emplace_back("ttlMs", 0);
    result.emplace_back("cacheScope", "private");
  }
  return result;
}

rpc::Outcome in_era(rpc::Outcome outcome, const Caller& caller) {
  if (auto* result = std::get_if<Value>(&outcome); result != nullptr && caller.is_modern) {
    if ((*result)["resultType"].is_null()) {
      result->get<Value::Map>()->emplace_back("resultType", "complete");
    }
    Value::Map meta = result->take("_meta").entries();
    meta.emplace_back(kServerKey, own_identity());
    Value::Map& fields = *result->get<Value::Map>();
    std::erase_if(fields, [](const auto& field) { return field.first.text() == "_meta"; });
    fields.emplace_back("_meta", std::move(meta));
  }
  return outcome;
}

Value::Map initialize(const Value& params, Handshake& handshake) {
  handshake.can_ask = has_forms(params["capabilities"]);
  handshake.hides_content = hides_content(params["clientInfo"]);
  const std::string_view wanted = params["protocolVersion"].text();
  const std::string_view agreed = is_legacy_version(wanted) ? wanted : kLegacyVersions.front();
  handshake.takes_links = agreed >= kFirstWithLinks;
  return Value::Map{{"protocolVersion", agreed},
                    {"capabilities", capabilities(kLegacy)},
                    {"serverInfo", own_identity()}};
}

std::optional<rpc::Fault> check_era(std::string_view method, Era era, bool is_modern,
                                    const Value& params) {
  if (!is_modern && era != kModern) {
    return std::nullopt;
  }
  if (auto fault = check_envelope(params)) {
    return fault;
  }
  if (auto fault = check_version(params)) {
    return fault;
  }
  if (era == kLegacy) {
    return rpc::Fault{rpc::kMethodNotFound, cat(kModernVersion, " has no method ", quote(method))};
  }
  return std::nullopt;
}

}  // namespace

Server::Server(service::Handles::Setup setup, service::Registry& registry, Catalog& catalog)
    : catalog_(catalog), sessions_(std::move(setup), registry), threads_(kMostRunning) {}

void Server::attach(const std::shared_ptr<rpc::Peer>& peer,
                    const std::shared_ptr<Handshake>& handshake) {
  using Method = std::function<void(Value, const rpc::Request&, const Caller&)>;
  const auto add = [&](const char* name, Era era, const Method& method) {
    peer->handle(
        name, [=, this, weak = std::weak_ptr(peer)](Value params, const rpc::Request& request) {
          const Value& meta = params["_meta"];
          const bool modern = !meta[kVersionKey].is_null() || !meta[kCapabilitiesKey].is_null();
          if (auto fault = check_era(name, era, modern, params)) {
            request.answer(*std::move(fault));
          } else if (!request.id().is_null()) {
            const Caller caller{
                .peer = weak.lock(),
                .is_modern = modern,
                .can_ask = modern ? has_forms(meta[kCapabilitiesKey]) : handshake->can_ask.load(),
                .takes_links = modern || handshake->takes_links,
                .hides_content =
                    modern ? hides_content(meta[kClientKey]) : handshake->hides_content.load(),
                .files = {handshake, &handshake->files},
                .cancelled = [this, request] { return stopping_ || request.cancelled(); }};
            const service::traces::Acting acting(service::traces::Activity::of_method(
                name, meta["traceparent"].text(), meta["tracestate"].text()));
            method(std::move(params), request, caller);
          }
        });
  };
  const auto at_once = [&](const char* name, Era era, const Work& work) {
    add(name, era, [work](const Value& params, const rpc::Request& request, const Caller& caller) {
      request.answer(in_era(work(params, caller), caller));
    });
  };
  const auto later = [&](const char* name, const Work& work) {
    add(name, kEither, std::bind_front(&Server::answer_later, this, work));
  };
  // A client may send its next request without waiting, so what it declares is noted at once.
  const auto opening = [&](const char* name, Era era,
                           const std::function<Value::Map(const Value&, const Caller&)>& begin) {
    add(name, era, [=, this](const Value& params, const rpc::Request& request, const Caller& by) {
      const Work work = [=, this, result = begin(params, by)](const Value&, const Caller& caller) {
        Value greeting = greet(result, caller);
        handshake->done = handshake->done || era == kLegacy;
        return greeting;
      };
      if (catalog_.is_empty()) {
        request.answer(in_era(work({}, by), by));
      } else {
        answer_later(work, {}, request, by);
      }
    });
  };
  opening("initialize", kLegacy, [handshake](const Value& params, const Caller&) {
    return initialize(params, *handshake);
  });
  at_once("ping", kLegacy, [](const Value&, const Caller&) { return Value(Value::Map{}); });
  opening("server/discover", kModern, [](const Value&, const Caller& caller) {
    const Value::Map result{{"supportedVersions", Value::List{kModernVersion}},
                            {"capabilities", capabilities(kModern)}};
    return not_cached(result, caller);
  });
  add("subscriptions/listen", kModern, std::bind_front(&Server::subscribe, this));
  later("tools/list", [this](const Value&, const Caller& caller) {
    const GiveUp give_up = [&, deadline = Clock::now() + kWaitForUpstreams] {
      return caller.cancelled() || Clock::now() > deadline;
    };
    const Value tools = list_tools(sessions_.offer(), *catalog_.current(give_up));
    return Value(not_cached({{"tools", tools}}, caller));
  });
  later("tools/call", std::bind_front(call_tool, std::ref(catalog_), std::ref(sessions_)));
  later("resources/list", [this](const Value&, const Caller& of) { return list_resources(of); });
  at_once("resources/templates/list", kEither, [](const Value&, const Caller& caller) {
    const Value files = Value::Map{{"uriTemplate", kResourceTemplate},
                                   {"name", "file"},
                                   {"description", "A file in a session's working folder"}};
    return Value(not_cached({{"resourceTemplates", Value::List{files}}}, caller));
  });
  later("resources/read", [this](const Value& params, const Caller& caller) {
    return read_resource(params["uri"].text(), caller);
  });
}

Value Server::greet(Value::Map result, const Caller& caller) {
  const GiveUp is_late = after(kWaitForInstructions);
  const auto inventory = catalog_.current([&] { return caller.cancelled() || is_late(); });
  if (const std::string text = summary_of_instructions(*inventory); !text.empty()) {
    result.emplace_back("instructions", text);
  }
  return result;
}

rpc::Outcome Server::list_resources(const Caller& caller) {
  Value::List resources;
  for (const auto& [session, file] : caller.files->list()) {
    if (sessions_.has(session)) {
      resources.emplace_back(describe_resource(session, file));
    }
  }
  return Value(not_cached({{"resources", std::move(resources)}}, caller));
}

rpc::Outcome Server::read_resource(std::string_view uri, const Caller& caller) {
  const auto absent = [&](std::string_view why) {
    return rpc::Fault{caller.is_modern ? std::int64_t{rpc::kInvalidParams} : kLegacyNoSuchResource,
                      cat("cannot read ", quote(uri), ": ", why), Value::Map{{"uri", uri}}};
  };
  const std::optional<FileAddress> address = parse_file_uri(uri);
  if (!address) {
    return absent(cat("a file's URI has the form ", kResourceTemplate));
  }
  auto lease =
      sessions_.find(address->session, catalog_.current_tools(caller.cancelled), caller.cancelled);
  if (!lease) {
    return absent(lease.error().message);
  }
  auto data = lease->session().read_small_file(address->path, kLargestResource);
  if (!data && (data.error().system_code == ENOENT || data.error().system_code == ENOTDIR)) {
    return absent("there is no such file");
  }
  if (!data) {
    return rpc::Fault{.message = data.error().message};
  }
  Value::Map result;
  result.emplace_back("contents", Value::List())
      .second.get<Value::List>()
      ->push_back(resource_contents(uri, address->path, *std::move(data)));
  return Value(not_cached(std::move(result), caller));
}

void Server::answer_later(const Work& work, Value params, const rpc::Request& request,
                          const Caller& caller) {
  auto task = [work, params = std::move(params), request, caller,
               activity = service::traces::Activity::current()] {
    try {
      request.answer(
          in_era(service::act_for(activity, [&] { return work(params, caller); }), caller));
    } catch (const std::exception& error) {
      request.answer(rpc::Fault{rpc::kInternalError, error.what()});
    }
  };
  if (!threads_.start(std::move(task))) {
    request.answer(
        rpc::Fault{.message = "too many calls are running; try again when one has ended"});
  }
}

void Server::subscribe(const Value& params, const rpc::Request& request, const Caller& caller) {
  if (++subscriptions_ > kMostSubscriptions) {
    --subscriptions_;
    request.answer(rpc::Fault{.message = "there are too many subscriptions"});
    return;
  }
  const Value::Map::value_type meta{"_meta", Value::Map{{kSubscriptionKey, request.id()}}};
  const bool wanted = params["notifications"]["toolsListChanged"].flag();
  const Value granted = wanted ? Value::Map{{"toolsListChanged", true}} : Value::Map{};
  caller.peer->notify("notifications/subscriptions/acknowledged",
                      Value::Map{meta, {"notifications", granted}});
  const auto announce = [peer = caller.peer, meta] {
    peer->notify(kToolsChanged, Value::Map{meta});
  };
  request.on_cancel([this, request, watch = wanted ? catalog_.watch(announce) : nullptr] {
    --subscriptions_;
    request.answer(Value());
  });
}

}  // namespace cloche::mcp

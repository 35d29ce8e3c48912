#include "doors/mcp/server/tool_call.h"

#include <algorithm>
#include <future>

#include "base/errors.h"
#include "doors/mcp/server/approval.h"
#include "doors/mcp/server/report.h"
#include "doors/mcp/server/search.h"
#include "policy/traits.h"

namespace cloche::mcp {
namespace {

constexpr std::chrono::seconds kProgressInterval{1};
constexpr std::size_t kLongestProgress = 200;
/// Our key in `inputRequests` and `inputResponses`.
constexpr std::string_view kApprovalKey = "approval";

/// Tells a client that asked for it that the call is alive, and the last line that it printed.
class Progress {
 public:
  Progress(rpc::Peer& peer, Value token) : peer_(peer), token_(std::move(token)) {}

  void note_output(std::string_view text) {
    text = trim_end(text, "\r\n");
    if (!text.empty()) {
      line_ = shorten(text.substr(text.find_last_of("\r\n") + 1), kLongestProgress);
    }
  }

  void tick() {
    const std::int64_t seconds = (Clock::now() - start_) / kProgressInterval;
    if (!token_.is_null() && seconds > std::exchange(reported_, seconds)) {
      peer_.notify(
          "notifications/progress",
          Value::Map{{"progressToken", token_}, {"progress", seconds}, {"message", line_}});
    }
  }

 private:
  rpc::Peer& peer_;
  Value token_;
  Clock::time_point start_ = Clock::now();
  std::int64_t reported_ = 0;
  std::string line_ = "running";
};

/// What a call printed before a pause belongs to its result too.
void prepend(Result earlier, Result& later, std::size_t limit) {
  for (const auto stream : {&Result::stdout_data, &Result::stderr_data}) {
    const std::string joined = earlier.*stream + later.*stream;
    later.*stream = (earlier.*stream).empty() ? joined : shorten(joined, limit);
    later.truncated = later.truncated || earlier.truncated || joined.size() > limit;
  }
  later.displays.insert(later.displays.begin(), earlier.displays.begin(), earlier.displays.end());
  later.effects.insert(later.effects.begin(), earlier.effects.begin(), earlier.effects.end());
}

using service::Lease;

class ToolRequest {
 public:
  ToolRequest(Catalog& catalog, service::Handles& sessions, const Value& params,
              const Caller& caller)
      : catalog_(catalog),
        sessions_(sessions),
        params_(params),
        arguments_(params["arguments"]),
        caller_(caller),
        progress_(*caller.peer, params["_meta"]["progressToken"]) {}

  Expected<Value::Map> search() {
    CLOCHE_TRY(check_arguments({"query", "language"}));
    const Language language = CLOCHE_TAKE(chosen("language", parse_language))
                                  .value_or(sessions_.offer().options.language);
    return text_result(search_tools(*catalog_.current(give_up_), arguments_["query"].text(),
                                    is_shell(language) ? Language::kPython : language),
                       false);
  }

  Expected<Value::Map> run() {
    CLOCHE_TRY(check_arguments({"code", "language", "session", "tier"}));
    const auto language = CLOCHE_TAKE(chosen("language", parse_language));
    const auto tier = CLOCHE_TAKE(chosen("tier", parse_tier));
    const std::string handle(arguments_["session"].text());
    const auto inventory = catalog_.current_tools(give_up_);
    Lease lease = CLOCHE_TAKE(handle.empty() ? sessions_.create(language, tier, inventory)
                                             : sessions_.find(handle, inventory, give_up_));
    const Options& options = lease.options();
    if (language.value_or(options.language) != options.language ||
        tier.value_or(options.tier) != options.tier) {
      return fail("this session runs ", name_of(options.language), " in the ",
                  name_of(options.tier), " tier; leave out `session` to start another");
    }
    if (caller_.cancelled()) {
      return fail("the call was cancelled");
    }
    return conclude(lease, CLOCHE_TAKE(lease.session().run(arguments_["code"].text(), call_)));
  }

  Expected<Value::Map> resume() {
    CLOCHE_TRY(check_arguments({"session"}));
    Lease lease = CLOCHE_TAKE(find(arguments_["session"].text()));
    return conclude(lease, CLOCHE_TAKE(lease.resume(call_)));
  }

  /// A modern client repeats its request with the person's answer. The state is "HANDLE:ID": the id
  /// is random and of one pending call, so an answer cannot be moved to another or used twice.
  rpc::Outcome take_answer(std::string_view state) {
    const std::size_t colon = std::min(state.find(':'), state.size());
    const std::string id(state.substr(std::min(colon + 1, state.size())));
    auto lease = find(state.substr(0, colon));
    const auto question = lease ? lease->question() : lease.error();
    if (!question || !*question || (*question)->id != id) {
      return rpc::Fault{rpc::kInvalidParams, "the requestState is not that of a call that waits"};
    }
    return finish([&]() -> Expected<Value::Map> {
      const Value& response = params_["inputResponses"][kApprovalKey];
      if (const std::optional<bool> approve = decision_in(response, **question)) {
        CLOCHE_TRY(lease->answer(id, *approve));
      } else {
        dismissed_ = !response.is_null();
      }
      return conclude(*lease, CLOCHE_TAKE(lease->resume(call_)));
    }());
  }

  static rpc::Outcome finish(Expected<Value::Map> result) {
    return Value(result ? *std::move(result) : text_result(result.error().message, true));
  }

 private:
  /// The first of `known` is required. All are text, and null counts as absent.
  Expected<void> check_arguments(std::initializer_list<std::string_view> known) const {
    for (const auto& [name, value] : arguments_.entries()) {
      if (std::ranges::count(known, name.text()) == 0) {
        return fail("there is no argument ", quote(name.text()),
                    "; limits, access and approvals are not a caller's to set");
      }
      if (!value.is_null() && value.get<std::string>() == nullptr) {
        return fail("the argument ", quote(name.text()), " must be a string");
      }
    }
    if (arguments_[*known.begin()].is_null()) {
      return fail("the argument ", quote(*known.begin()), " is missing");
    }
    return {};
  }

  template <typename Choice>
  Expected<std::optional<Choice>> chosen(std::string_view name,
                                         Expected<Choice> (*parse)(std::string_view)) const {
    const std::string_view text = arguments_[name].text();
    return text.empty() ? std::nullopt : std::optional(CLOCHE_TAKE(parse(text)));
  }

  Expected<Lease> find(std::string_view handle) {
    return sessions_.find(std::string(handle), catalog_.current_tools(give_up_), give_up_);
  }

  std::optional<bool> ask_legacy_client(const Pending& question, const Lease& lease) {
    const auto promise = std::make_shared<std::promise<rpc::Outcome>>();
    std::future<rpc::Outcome> answer = promise->get_future();
    const std::int64_t id = caller_.peer->request(
        "elicitation/create", form_about(question, lease),
        [promise](rpc::Outcome outcome) { promise->set_value(std::move(outcome)); });
    progress_.note_output("waiting for approval");
    while (answer.wait_for(kPollInterval) != std::future_status::ready) {
      if (give_up_()) {
        caller_.peer->cancel(id);
      }
    }
    const rpc::Outcome outcome = answer.get();
    const auto* response = std::get_if<Value>(&outcome);
    return response != nullptr ? decision_in(*response, question) : std::nullopt;
  }

  /// What follows `cloche sessions VERB` to name this session.
  std::string stored_as(const Lease& lease) const {
    const Options& own = sessions_.offer().options;
    return cat(lease.handle(),
               own.state_dir.empty() ? "" : " --state-dir " + shell_word(own.state_dir),
               own.tenant.empty() ? "" : " --tenant " + own.tenant);
  }

  Value form_about(const Pending& call, const Lease& lease) const {
    return form_for(call, lease.is_stored() ? cat("`cloche sessions show ", stored_as(lease),
                                                  "` shows all of it.")
                                            : "");
  }

  std::string advice_for_pause(const Pending& call, const Lease& lease) const {
    if (!lease.is_stored()) {
      return "The person has not answered. Call `resume` when they want to be asked again.";
    }
    return cat("Ask the person to run `cloche sessions approve ", stored_as(lease), " --call ",
               call.id, "` (or `deny`). Then call `resume`.");
  }

  void offer_files(const Lease& lease, const Result& result) const {
    if (result.files.empty() && result.state != State::kLost) {
      return;
    }
    caller_.files->note(lease.handle(), result);
    // A modern client keeps no list, since its time to live is 0.
    if (!caller_.is_modern && !caller_.cancelled()) {
      caller_.peer->notify("notifications/resources/list_changed", {});
    }
  }

  /// Takes a result through its pauses, as far as this client can answer them.
  Expected<Value::Map> conclude(Lease& lease, Result result) {
    const std::size_t limit = sessions_.offer().options.max_output;
    prepend(std::exchange(lease.unreported(), {}), result, limit);
    std::string advice;
    while (result.pending) {
      advice = advice_for_pause(*result.pending, lease);
      if (dismissed_ || caller_.cancelled() || (!caller_.can_ask && lease.is_stored())) {
        break;
      }
      const std::optional<Pending> question = CLOCHE_TAKE(lease.question());
      if (!question) {
        return fail("another client has resumed this session meanwhile");
      }
      if (caller_.can_ask && caller_.is_modern) {
        lease.unreported() = std::move(result);
        const Value request =
            Value::Map{{"method", "elicitation/create"}, {"params", form_about(*question, lease)}};
        return Value::Map{{"resultType", "input_required"},
                          {"inputRequests", Value::Map{{kApprovalKey, request}}},
                          {"requestState", cat(lease.handle(), ':', question->id)}};
      }
      const std::optional<bool> approve =
          caller_.can_ask ? ask_legacy_client(*question, lease) : false;
      if (!approve) {
        break;
      }
      advice = caller_.can_ask
                   ? ""
                   : "A call that needs approval was denied, since nobody can be asked: "
                     "this client has no forms, and this tier stores no sessions.";
      CLOCHE_TRY(lease.answer(question->id, *approve));
      Result earlier = std::exchange(result, CLOCHE_TAKE(lease.resume(call_)));
      prepend(std::move(earlier), result, limit);
    }
    offer_files(lease, result);
    return report(std::move(result),
                  {lease.handle(), advice, limit, caller_.takes_links, caller_.hides_content});
  }

  Catalog& catalog_;
  service::Handles& sessions_;
  const Value& params_;
  const Value& arguments_;
  const Caller& caller_;
  Progress progress_;
  /// The person has closed the form without an answer, and is not asked again in this call.
  bool dismissed_ = false;
  /// Every wait asks this, which makes it the clock for progress too.
  const GiveUp give_up_ = [this] {
    const bool cancelled = caller_.cancelled();
    if (!cancelled) {
      progress_.tick();
    }
    return cancelled;
  };
  const RunOptions call_{
      .on_output = [this](Stream, std::string_view text) { progress_.note_output(text); },
      .should_interrupt = give_up_};
};

}  // namespace

rpc::Outcome call_tool(Catalog& catalog, service::Handles& sessions, const Value& params,
                       const Caller& caller) {
  ToolRequest request(catalog, sessions, params, caller);
  const std::string_view name = params["name"].text();
  if (name == "search_tools") {
    return ToolRequest::finish(request.search());
  }
  if (name != "run_code" && name != "resume") {
    return rpc::Fault{rpc::kInvalidParams, cat("there is no tool ", quote(name),
                                               "; other servers' tools are called from run_code")};
  }
  if (caller.is_modern && !params["requestState"].is_null()) {
    return request.take_answer(params["requestState"].text());
  }
  return ToolRequest::finish(name == "resume" ? request.resume() : request.run());
}

}  // namespace cloche::mcp

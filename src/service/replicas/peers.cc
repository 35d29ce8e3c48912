#include "service/replicas/peers.h"

#include <algorithm>
#include <future>
#include <memory>
#include <set>
#include <tuple>

#include "base/background.h"
#include "base/contained.h"
#include "base/errors.h"
#include "base/json.h"
#include "http/access.h"
#include "http/status.h"
#include "service/log.h"
#include "service/port_proxy.h"

namespace cloche::service::replicas {
namespace {

constexpr std::chrono::seconds kBetweenGreetings{1};
constexpr std::chrono::seconds kTimeToReply{5};
constexpr std::chrono::seconds kTimeToList{60};
constexpr std::uint64_t kLargestQuestion = 128 << 10;
constexpr const char* kAnyInstance = "any";

bool is_any_address(const Endpoint& endpoint) { return is_among(endpoint.host, {"0.0.0.0", "::"}); }

Error not_a_peer() {
  return refusal(ErrorKind::kUnauthenticated, "the header Cloche-Peer is missing or wrong; ",
                 "replicas need the same CLOCHE_API_KEY, and clocks within five minutes");
}

/// The answer is {instance, count, answer}. It refers to no `Peers`, which a late answer may
/// outlive.
Expected<Value> put_question(const Peers::Setup& setup, const std::string& instance,
                             const Endpoint& endpoint, const Value& question) {
  const Fd socket = CLOCHE_TAKE(endpoint.connect());
  Endpoint own = setup.own;
  if (const auto address = local_address(socket); address && is_any_address(own)) {
    own.host = address->text();
  }
  HttpRequest request{"POST",
                      cat(kPeerPath),
                      {{"Host", endpoint.text()}},
                      write_json(Value::Map{{"instance", instance},
                                            {"count", setup.count},
                                            {"at", own.text()},
                                            {"question", question}})};
  const Seal seal = Seal::make(setup.key, kAnyInstance, request, request.body);
  request.headers.push_back({cat(Seal::kHeader), seal.text()});
  const HttpResponse response = CLOCHE_TAKE(round_trip(socket, request, kTimeToReply));
  if (response.status == 401) {
    return fail("it has another CLOCHE_API_KEY or no --peer, or its clock is five minutes apart");
  }
  if (!http::is_same_secret(header_value(response.headers, Seal::kHeader),
                            seal.proof(setup.key, response.body))) {
    return fail("its answer, of status ", response.status, ", is not that of a replica");
  }
  return parse_json(response.body);
}

}  // namespace

Error replica_is_away() {
  return refusal(ErrorKind::kStopping,
                 "a replica of this server is away, and this request needs it; try again shortly");
}

Peers::Peers(Setup setup)
    : setup_(std::move(setup)),
      resolved_(setup_.entries.size()),
      thread_([this] { keep_in_touch(); }) {}

Peers::~Peers() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Peers::keep_in_touch() {
  std::unique_lock lock(mutex_);
  while (!is_stopping_) {
    lock.unlock();
    std::ignore = contained([&] { greet_all(); });
    lock.lock();
    has_looked_ = true;
    changed_.notify_all();
    changed_.wait_for(lock, kBetweenGreetings, [&] { return is_stopping_; });
  }
}

void Peers::greet_all() {
  for (std::size_t entry = 0; entry < setup_.entries.size(); ++entry) {
    // While the name server fails, the last addresses stand.
    if (auto found = setup_.entries[entry].resolve()) {
      const std::lock_guard lock(mutex_);
      resolved_[entry] = *std::move(found);
    }
  }
  std::vector<std::future<void>> greetings;
  const std::lock_guard lock(mutex_);
  for (auto& [text, member] : members_) {
    member.is_listed = false;
  }
  for (const std::vector<Endpoint>& endpoints : resolved_) {
    for (const Endpoint& endpoint : endpoints) {
      members_.try_emplace(endpoint.text(), Member{endpoint}).first->second.is_listed = true;
    }
  }
  std::erase_if(members_,
                [](const auto& each) { return !each.second.is_listed && !each.second.answers; });
  greetings.reserve(members_.size());
  // They are waited for once the lock has been released.
  for (const auto& [text, member] : members_) {
    greetings.push_back(std::async(std::launch::async, [this, endpoint = member.endpoint] {
      const Clock::time_point began = Clock::now();
      note_greeting(endpoint, put_question(setup_, instance_, endpoint, {}), began);
    }));
  }
}

void Peers::note_greeting(const Endpoint& endpoint, const Expected<Value>& answer,
                          Clock::time_point began) {
  const std::lock_guard lock(mutex_);
  Member& member = members_.try_emplace(endpoint.text(), Member{endpoint}).first->second;
  if (answer) {
    const std::string_view instance = (*answer)["instance"].text();
    if ((!member.answers || member.instance != instance) && instance != instance_) {
      log("peer_present", {{"peer", endpoint.text()}});
    }
    member = {endpoint,     cat(instance),
              true,         member.is_listed,
              Clock::now(), static_cast<std::uint32_t>((*answer)["count"].integer())};
  } else if (member.heard < began) {
    member.answers = false;
    if (std::exchange(member.trouble, answer.error().message) != answer.error().message) {
      log("peer_away", {{"peer", endpoint.text()}, {"error", member.trouble}});
    }
  }
}

bool Peers::is_present(std::string_view instance) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(members_, [&](const auto& each) {
    return each.second.answers && each.second.instance == instance;
  });
}

Peers::View Peers::view() const {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return has_looked_; });
  View view;
  std::set<std::string> seen{instance_};
  for (const bool is_listed : {true, false}) {
    for (const auto& [text, member] : members_) {
      if (member.answers && member.is_listed == is_listed && seen.insert(member.instance).second) {
        view.present.push_back({member.instance, member.endpoint});
      }
    }
  }
  // A name may have addresses at which nothing has ever listened, such as those of another family.
  for (const auto& [text, member] : members_) {
    view.away +=
        member.is_listed && !member.instance.empty() && seen.insert(member.instance).second;
  }
  const auto is_silent = [&](const std::vector<Endpoint>& entry) {
    return std::ranges::none_of(entry, [&](const Endpoint& endpoint) {
      const auto member = members_.find(endpoint.text());
      return member != members_.end() && member->second.answers;
    });
  };
  // While replicas are added, those that have yet to restart know too low a count. They would take
  // a new one for the one that is restarting.
  std::size_t count = setup_.count;
  for (const auto& [text, member] : members_) {
    count = std::max<std::size_t>(count, member.answers ? member.count : 0);
  }
  view.away = std::max(view.away, count - std::min(count, view.present.size() + 1));
  if (setup_.count == 0) {
    view.away = std::max<std::size_t>(view.away, std::ranges::count_if(resolved_, is_silent));
  }
  return view;
}

Peers::Answers Peers::ask(const Value& question,
                          const std::function<bool(const Value&)>& suffices) const {
  struct Poll {
    std::mutex mutex;
    std::condition_variable changed;
    std::size_t ended = 0;
    Answers answers;
  };
  const View known = view();
  const auto poll = std::make_shared<Poll>();
  std::size_t asked = 0;
  for (const Replica& replica : known.present) {
    const auto task = [poll, replica, question, setup = setup_, instance = instance_] {
      std::ignore = contained([&] {
        auto answer = put_question(setup, instance, replica.endpoint, question);
        const std::lock_guard lock(poll->mutex);
        if (answer && (*answer)["instance"].text() == replica.instance &&
            !(*answer)["answer"].is_null()) {
          poll->answers.given.emplace_back(replica, answer->take("answer"));
        }
      });
      const std::lock_guard lock(poll->mutex);
      ++poll->ended;
      poll->changed.notify_one();
    };
    asked += run_in_background(task) ? 1 : 0;
  }
  std::unique_lock lock(poll->mutex);
  const auto& given = poll->answers.given;
  poll->changed.wait(lock, [&] {
    return poll->ended == asked || (suffices && std::ranges::any_of(given, [&](auto& one) {
                                      return suffices(one.second);
                                    }));
  });
  return {given, known.away == 0 && given.size() == known.present.size()};
}

void Peers::answer(http::Exchange& exchange, const std::function<Value(const Value&)>& reply) {
  const HttpRequest& request = exchange.request();
  const std::optional<Seal> seal = Seal::parse(exchange.header(Seal::kHeader));
  if (!seal || !exchange.read_whole_body(kLargestQuestion) ||
      !seal->fits(setup_.key, request, request.body) || !exchange.admit()) {
    exchange.respond(http::error_response(not_a_peer()));
    return;
  }
  const Expected<Value> parsed = parse_json(request.body);
  const Value message = parsed ? *parsed : Value();
  // So a new replica is known before it makes a sandbox, however slow the name server is.
  if (const auto at = Endpoint::parse(message["at"].text());
      at && message["question"].is_null() && !is_present(message["instance"].text())) {
    note_greeting(*at, message, Clock::now());
  }
  HttpResponse response = http::json_response(
      200,
      Value::Map{{"instance", instance_},
                 {"count", setup_.count},
                 {"answer", message["question"].is_null() ? Value() : reply(message["question"])}});
  response.headers.push_back({cat(Seal::kHeader), seal->proof(setup_.key, response.body)});
  exchange.respond(response);
}

Expected<void> Peers::pass(const Replica& replica, http::Exchange& exchange, Headers more) const {
  Expected<Fd> socket = replica.endpoint.connect();
  if (!socket) {
    return replica_is_away();
  }
  more.push_back({cat(Seal::kHeader),
                  Seal::make(setup_.key, replica.instance, exchange.request(), {}).text()});
  if (const Expected<void> passed = forward_to_peer(*std::move(socket), more, exchange); !passed) {
    // What is wrong with the client's body stays the client's fault.
    const ErrorKind kind = passed.error().kind;
    return kind != ErrorKind::kUnreachable && kind != ErrorKind::kOther
               ? passed.error()
               : refusal(ErrorKind::kStopping, "the replica that had this request went away ",
                         "before it answered, so the request may or may not have taken effect");
  }
  return {};
}

std::vector<HttpResponse> Peers::send_to_all(const HttpRequest& request, bool& is_complete) const {
  View known = view();
  Endpoint own = setup_.own;
  if (is_any_address(own)) {
    own.host = own.host == "::" ? "::1" : "127.0.0.1";
  }
  known.present.insert(known.present.begin(), {instance_, own});
  std::vector<std::future<Expected<HttpResponse>>> sent;
  sent.reserve(known.present.size());
  for (const Replica& replica : known.present) {
    sent.push_back(std::async(std::launch::async, [&]() -> Expected<HttpResponse> {
      HttpRequest sealed = request;
      sealed.headers.push_back(
          {cat(Seal::kHeader), Seal::make(setup_.key, replica.instance, request, {}).text()});
      return round_trip(CLOCHE_TAKE(replica.endpoint.connect()), sealed, kTimeToList);
    }));
  }
  std::vector<HttpResponse> responses;
  for (auto& each : sent) {
    if (Expected<HttpResponse> response = each.get(); response && response->status != 503) {
      responses.push_back(*std::move(response));
    }
  }
  is_complete = known.away == 0 && responses.size() == sent.size();
  return responses;
}

Expected<bool> Peers::was_passed(http::Exchange& exchange) const {
  if (find_header(exchange.request().headers, Seal::kHeader) == nullptr) {
    return false;
  }
  const std::optional<Seal> seal = Seal::parse(exchange.header(Seal::kHeader));
  if (!seal || !seal->fits(setup_.key, exchange.request(), {})) {
    return not_a_peer();
  }
  // The one that it was meant for has ended, and this one has its address.
  if (seal->to != instance_) {
    return replica_is_away();
  }
  exchange.forget_headers(
      [](const Header& header) { return lowercase(header.name) == Seal::kHeader; });
  return true;
}

}  // namespace cloche::service::replicas

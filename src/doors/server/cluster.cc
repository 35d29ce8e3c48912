#include "doors/server/cluster.h"

#include "base/errors.h"
#include "doors/langsmith/requests.h"
#include "doors/server/gathering.h"
#include "doors/server/holdings.h"
#include "http/status.h"
#include "service/traces/activity.h"

namespace cloche::server {
namespace {

using service::replicas::Thing;

Thing thing_for(const Visitor& visitor, const Errand::Subject& subject) {
  return {visitor.is_known ? std::optional(visitor.doors->tenant->name()) : std::nullopt,
          subject.kind, subject.name};
}

/// In the form that the clients of the request's door read.
Expected<void> turn_away(const Cluster::Request& request, const Error& error) {
  http::Exchange& exchange = request.exchange;
  if (exchange.status() != 0) {
    return error;
  }
  request.trace.route = "forwarded";
  // One that may have taken effect is not for a client to send again unasked.
  if (error.message == service::replicas::replica_is_away().message) {
    exchange.add_header({"Retry-After", "1"});
  }
  const int status = http::status_of(error);
  if (!request.visitor.address && langsmith::Door::takes(exchange.request())) {
    exchange.respond(langsmith::failure(error));
  } else if (!request.visitor.address && http::path_of(exchange.request()) == "/mcp") {
    exchange.respond({status,
                      {},
                      {{"Content-Type", "application/json"}},
                      mcp::Endpoint::explain({status, error.message})});
  } else {
    return error;
  }
  return {};
}

}  // namespace

std::unique_ptr<Cluster> Cluster::join(const Setup& setup, Tenants& tenants, std::string_view url) {
  if (setup.peers.entries.empty()) {
    return nullptr;
  }
  service::replicas::Peers::Setup peers = setup.peers;
  if (const auto own = service::replicas::Endpoint::parse(url.substr(url.rfind('/') + 1))) {
    peers.own = *own;
  }
  return std::make_unique<Cluster>(setup, tenants, std::move(peers));
}

Cluster::Cluster(const Setup& setup, Tenants& tenants, service::replicas::Peers::Setup peers)
    : setup_(setup), peers_(std::move(peers)), directory_(peers_, holdings_of(tenants)) {}

bool Cluster::answers_peer(http::Exchange& exchange) {
  // A guest's own server may have this path too.
  const bool is_question = exchange.request().target == service::replicas::kPeerPath &&
                           !errand_of_token(exchange.request());
  if (is_question) {
    peers_.answer(exchange, [&](const Value& question) { return directory_.reply(question); });
  }
  return is_question;
}

std::string Cluster::metrics() const {
  const service::replicas::Peers::View view = peers_.view();
  return service::prometheus::single("cloche_replicas_present", "With this one.",
                                     view.present.size() + 1) +
         service::prometheus::single("cloche_replicas_away", "They should answer, and do not.",
                                     view.away);
}

Expected<Errand> Cluster::errand_of(const Request& request) const {
  const Visitor& visitor = request.visitor;
  const HttpRequest& head = request.exchange.request();
  if (std::optional<Errand> errand = errand_of_token(head)) {
    return visitor.is_known ? Errand() : *std::move(errand);
  }
  // Its origin is for the door to check, on whichever replica that is.
  if (!visitor.is_known || !request.exchange.admit()) {
    return Errand();
  }
  return errand_of_key(request.exchange, [&](const std::string& name) {
    return setup_.e2b.find_template(name, visitor.doors->tenant->offer()).has_value();
  });
}

Expected<std::shared_ptr<void>> Cluster::take_name(const Thing& thing) {
  Expected<Place> place = directory_.claim(thing);
  if (!place) {
    return Error{place.error().message, EAGAIN, place.error().kind};
  }
  if (place->owner) {
    return Error{
        cat("the name ", quote(thing.name), " is already in use",
            thing.kind == kinds::kSession ? " on another replica, which /rpc?name= leads to" : ""),
        EEXIST, ErrorKind::kConflict};
  }
  return std::move(place->claim);
}

Expected<void> Cluster::adopt(const std::string& conversation, const Request& request) {
  mcp::Endpoint& endpoint = request.visitor.doors->endpoint;
  if (!conversation.empty() && !endpoint.knows(conversation)) {
    const Place origin = CLOCHE_TAKE(
        directory_.find(thing_for(request.visitor, {kinds::kMcpConversation, conversation}),
                        service::replicas::Naming::kName));
    if (origin.owner) {
      endpoint.adopt(conversation, origin.description);
    }
  }
  return {};
}

Expected<Cluster::Place> Cluster::place_for(const Errand& errand, const Request& request,
                                            bool was_passed) {
  const auto thing = [&](const Errand::Subject& subject) {
    Thing named = thing_for(request.visitor, subject);
    if (named.tenant && named.tenant->empty()) {
      named.tenant = errand.tenant;
    }
    return named;
  };
  if (errand.about && !was_passed) {
    if (Place place = CLOCHE_TAKE(directory_.find(thing(*errand.about), errand.about->naming));
        place.owner) {
      return place;
    }
  }
  CLOCHE_TRY(adopt(errand.conversation, request));
  if (errand.base && CLOCHE_TAKE(directory_.find(thing(*errand.base), errand.base->naming)).owner) {
    return refusal(ErrorKind::kUnsupported, "the snapshot ", quote(errand.base->name),
                   " is on another replica than this key's templates, so none can build on it; ",
                   "build on a template or a tier");
  }
  if (errand.joins) {
    Place place = CLOCHE_TAKE(directory_.claim(thing(*errand.joins)));
    // It has moved since the other replica looked.
    if (place.owner && was_passed) {
      return service::replicas::replica_is_away();
    }
    return place;
  }
  if (errand.takes) {
    return Place{.claim = CLOCHE_TAKE(take_name(thing(*errand.takes)))};
  }
  return errand.replaces ? directory_.begin_replacing(thing(*errand.replaces)) : Place();
}

Expected<void> Cluster::send_on(const service::replicas::Replica& owner,
                                const Request& request) const {
  request.trace.route = "forwarded";
  Headers more;
  // A socket that has joined no trace must not seem to, or all its requests would be one trace.
  if (const auto context = request.trace.activity->context();
      context && request.exchange.header("upgrade").empty()) {
    more.push_back({"traceparent", context->text()});
  }
  return peers_.pass(owner, request.exchange, std::move(more));
}

Expected<void> Cluster::gather_for(const Request& request, Gathering how) const {
  request.trace.route = "gathered";
  // This replica's own part comes as a request of its own, which needs the place.
  request.entered.reset();
  HttpRequest whole = request.exchange.request();
  if (const auto context = request.trace.activity->context()) {
    remove_headers(whole.headers, {"traceparent"});
    whole.headers.push_back({"traceparent", context->text()});
  }
  request.exchange.respond(CLOCHE_TAKE(gather(peers_, whole, how)));
  return {};
}

Expected<void> Cluster::route(const Request& request) {
  const Expected<bool> was_passed = peers_.was_passed(request.exchange);
  const Expected<Errand> errand = was_passed ? errand_of(request) : was_passed.error();
  const Expected<Place> place = errand ? place_for(*errand, request, *was_passed) : errand.error();
  if (!place) {
    return turn_away(request, place.error());
  }
  if (place->owner || (errand->gathering != Gathering::kNone && !*was_passed)) {
    const Expected<void> answered =
        place->owner ? send_on(*place->owner, request) : gather_for(request, errand->gathering);
    return answered ? answered : turn_away(request, answered.error());
  }
  if (service::Tenant& tenant = *request.visitor.doors->tenant;
      http::path_of(request.exchange.request()) == "/rpc") {
    tenant.kept().guard_names([this, owner = tenant.name()](const std::string& name) {
      return take_name({owner, kinds::kSession, name});
    });
  }
  CLOCHE_TRY(request.here());
  if (errand->replaces && request.exchange.status() / 100 == 2) {
    directory_.drop_others(thing_for(request.visitor, *errand->replaces));
  }
  return {};
}

}  // namespace cloche::server

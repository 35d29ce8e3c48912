// E2B's control plane: the routes that make, list and end sandboxes and snapshots.
#pragma once

#include <string>

#include "base/crypto.h"
#include "doors/e2b/builds.h"
#include "doors/e2b/replays.h"
#include "doors/e2b/settings.h"
#include "http/exchange.h"
#include "service/telemetry.h"

namespace cloche::e2b {

class Control {
 public:
  /// The references must outlive it.
  Control(const Settings& settings, const Offer& offer, const service::Caps& caps,
          Computers& computers)
      : settings_(settings),
        offer_(offer),
        caps_(caps),
        computers_(computers),
        builds_(settings, offer, caps, computers) {}

  /// For a request that has shown the key. Any thread may call it.
  Expected<HttpResponse> answer(http::Exchange& exchange, service::RequestTrace& trace);
  /// Whether the request sends the files of a template's COPY. Its URL stands in for the key.
  static bool is_upload(const HttpRequest& request);
  bool has_signed(const HttpRequest& upload) const;
  Expected<HttpResponse> take_upload(http::Exchange& exchange, service::RequestTrace& trace);

 private:
  struct Call {
    const HttpRequest& request;
    Value body = {};
    /// What stands for the names in the route's path, and the sandbox if it has {sandbox}.
    std::string name = {}, second_name = {};
    std::shared_ptr<HostedComputer> sandbox = {};
  };
  using Answer = Expected<HttpResponse>;
  struct Route {
    std::string_view method, path;
    Answer (Control::*handler)(const Call&);
  };
  static const std::vector<Route>& routes();
  Answer dispatch(const Route& route, Call call, service::RequestTrace& trace);

  Answer create(const Call& call);
  Answer list(const Call& call);
  Answer info(const Call& call);
  Answer kill(const Call& call);
  Answer connect(const Call& call);
  Answer set_timeout(const Call& call);
  Answer refresh(const Call& call);
  Answer set_retention(const Call& call);
  Answer set_network(const Call& call);
  Answer pause(const Call& call);
  Answer metrics(const Call& call);
  Answer latest_metrics(const Call& call);
  Expected<std::shared_ptr<HostedComputer>> find_sandbox(std::string_view id) const;

  // These are in control_copies.cc.
  Answer fork(const Call& call);
  Answer take_snapshot(const Call& call);
  Answer list_snapshots(const Call& call);
  Answer delete_snapshot(const Call& call);
  Answer find_alias(const Call& call);
  /// Whether the call's sandbox is to be saved with its memory.
  Expected<bool> wants_memory(const Call& call) const;

  /// An error unless a client may give this name to a snapshot or a template.
  Expected<void> check_name(const std::string& name) const;

  // These are in control_templates.cc.
  Answer request_build(const Call& call);
  Answer offer_upload(const Call& call);
  Answer start_build(const Call& call);
  Answer build_status(const Call& call);
  Answer assign_tags(const Call& call);
  Answer remove_tags(const Call& call);
  Answer list_tags(const Call& call);
  /// The ids of the snapshots that stand for these tags of a template.
  Expected<std::vector<std::string>> ids_for_tags(std::string_view name,
                                                  const std::vector<std::string>& tags) const;

  const Settings& settings_;
  const Offer& offer_;
  const service::Caps& caps_;
  Computers& computers_;
  Replays replays_;
  Builds builds_;
  const std::string upload_secret_ = random_hex(24);
};

}  // namespace cloche::e2b

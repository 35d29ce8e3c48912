// The filters and pages of E2B's lists.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "doors/e2b/settings.h"
#include "http/exchange.h"

namespace cloche::e2b {

class Listing {
 public:
  /// Reads the query of a request for sandboxes or for snapshots. An error is status 400.
  static Expected<Listing> read(const HttpRequest& request);

  /// Whether `record` passes the filters, and comes after the pages that the client has had.
  bool wants(const Record& record) const;
  /// One page of the wanted `records`, with X-Next-Token if more remain.
  HttpResponse page(const std::vector<Record>& records,
                    const std::function<Value(const Record&)>& describe) const;

  /// With this header, a request gets one replica's part of a page.
  static constexpr std::string_view kPartHeader = "cloche-part";
  /// The page of which these are all the parts.
  Expected<HttpResponse> join(std::span<const HttpResponse> parts) const;

 private:
  /// A page ends at a place in the order, so that it does not matter what comes or goes meanwhile.
  using Place = std::pair<service::Moment, std::string>;
  bool precedes(const Place& first, const Place& second) const;

  std::vector<std::pair<std::string, std::string>> metadata_;
  bool running_ = true, paused_ = true, ascending_ = false;
  std::string template_, source_, name_;
  service::Moment started_after_ = 0;
  std::size_t limit_ = 0;
  std::optional<Place> after_;
  bool is_part_ = false;
};

/// E2B's clients may add the tag ":default" to a snapshot's name.
std::string without_default_tag(std::string_view name);

}  // namespace cloche::e2b

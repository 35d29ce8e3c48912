// LangSmith's API for sandboxes.
#pragma once

#include "doors/langsmith/boxes.h"
#include "doors/langsmith/snapshots.h"
#include "http/access.h"
#include "service/telemetry.h"

namespace cloche::langsmith {

service::Computers::Door computer_door();

class Door {
 public:
  explicit Door(const Setup& setup) : setup_(setup) {}

  static bool takes(const HttpRequest& request);
  /// The request's path below the door's root, such as "/boxes".
  static std::optional<std::string_view> own_path(const HttpRequest& request);
  const Boxes& boxes() const { return boxes_; }
  Snapshots& snapshots() { return snapshots_; }
  /// Answers a request that it takes, and checks the key itself, since its links need none and its
  /// clients read errors of their own form. Any thread may call it.
  void handle(http::Exchange& exchange, const http::Access& access, service::RequestTrace& trace);

 private:
  struct Call;
  struct Route;
  static const std::vector<Route>& routes();

  Expected<void> answer(http::Exchange& exchange, const http::Access& access,
                        service::RequestTrace& trace);
  Expected<HttpResponse> control(std::string_view path, http::Exchange& exchange,
                                 service::RequestTrace& trace);
  Expected<void> pass_to_sandbox(std::string_view path, http::Exchange& exchange,
                                 service::RequestTrace& trace) const;

  const Setup setup_;
  Snapshots snapshots_{setup_};
  Boxes boxes_{setup_, snapshots_};
};

}  // namespace cloche::langsmith

// The routes of the console's API, which docs/reference/console.md lists.
#pragma once

#include <string>

#include "doors/console/console.h"
#include "service/overview.h"

namespace cloche::console {

struct Asked {
  const Tenants& tenants;
  /// The one that the query names, or else the key's own.
  service::Tenant& tenant;
  http::Exchange& exchange;
  /// Of the sandbox in the path.
  std::string id;
  Value body;

  std::string query(std::string_view name) const {
    return http::query_value(exchange.request(), name).value_or("");
  }
  /// `usual` if the query lacks it.
  Expected<std::uint64_t> number(std::string_view name, std::uint64_t usual) const;
  /// Who has the key.
  std::string viewer() const;
};

// listings.cc has these.
Expected<Value> describe_viewer(const Asked& asked);
Expected<Value> list_sandboxes(const Asked& asked);
Expected<Value> list_approvals(const Asked& asked);
Expected<Value> list_histories(const Asked& asked);
Expected<Value> read_history(const Asked& asked);

// actions.cc has these.
Expected<Value> answer_call(const Asked& asked);
Expected<Value> pause_sandbox(const Asked& asked);
Expected<Value> kill_sandbox(const Asked& asked);
Expected<Value> try_code(const Asked& asked);
Expected<Value> list_files(const Asked& asked);
/// It answers by itself, and returns null.
Expected<Value> send_file(const Asked& asked);

}  // namespace cloche::console

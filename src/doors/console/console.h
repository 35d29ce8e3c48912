// The console: a page for people, and the JSON API that it and `cloche ps` read.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "http/access.h"
#include "service/telemetry.h"
#include "service/tenant.h"

namespace cloche::console {

/// The tenants that a key may look after. The first is its own.
using Tenants = std::vector<std::shared_ptr<service::Tenant>>;

/// Whether the request is for the page, which holds no data and needs no key.
bool is_for_page(const HttpRequest& request);
Expected<HttpResponse> page_for(const HttpRequest& request);

bool is_for_api(const HttpRequest& request);
/// `access`, which also admits the origin of the console's own page, whatever name a proxy gives
/// it.
http::Access with_own_origin(http::Access access, const HttpRequest& request);
/// For a request that has shown its key. An error has not been answered.
Expected<void> answer(const Tenants& tenants, http::Exchange& exchange,
                      service::RequestTrace& trace);

}  // namespace cloche::console

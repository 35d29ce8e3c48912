// What a client needs when a server asks it to sign in.
#pragma once

#include <map>
#include <string>

#include "http/url.h"

namespace cloche::http {

/// For each scheme that WWW-Authenticate offers, its parameters. All names are in lower case.
using Challenges = std::map<std::string, std::map<std::string, std::string>>;
Challenges challenges_in(const Headers& headers);

/// By its name or its address. No name is looked up.
bool is_on_this_machine(const Url& url);

/// Whether `server` may send a client on to `url`: only by HTTPS, and not to this machine, unless
/// both are on it.
bool may_lead_to(const Url& server, const Url& url);

}  // namespace cloche::http

#include "http/sign_in.h"

#include <algorithm>

#include "base/text.h"
#include "http/address.h"

namespace cloche::http {
namespace {

/// Takes a parameter's value, quoted or not, off the front of `text`.
std::string take_parameter(std::string_view& text) {
  const bool quoted = text.starts_with('"');
  std::string value;
  std::size_t at = quoted ? 1 : 0;
  for (; at < text.size() && (quoted ? text[at] != '"' : text[at] != ',' && text[at] != ' ');
       ++at) {
    at += quoted && text[at] == '\\' && at + 1 < text.size() ? 1 : 0;
    value += text[at];
  }
  text.remove_prefix(std::min(at + 1, text.size()));
  return value;
}

/// A header may hold the challenges of several schemes.
void read_challenges(std::string_view text, Challenges& challenges) {
  for (std::string scheme; !(text = trim(text, " \t,")).empty();) {
    const std::size_t end = std::min(text.find_first_of(" \t,="), text.size());
    const std::string name = lowercase(text.substr(0, end));
    text = trim(text.substr(end));
    if (text.starts_with('=')) {
      text = trim(text.substr(1));
      challenges[scheme][name] = take_parameter(text);
    } else {
      scheme = name;
      challenges.try_emplace(scheme);
    }
  }
}

}  // namespace

Challenges challenges_in(const Headers& headers) {
  Challenges challenges;
  for (const Header& header : headers) {
    if (lowercase(header.name) == "www-authenticate") {
      read_challenges(header.value, challenges);
    }
  }
  return challenges;
}

bool is_on_this_machine(const Url& url) {
  const std::string& host = url.destination.host;
  return host == "localhost" || host.ends_with(".localhost") ||
         (IpAddress::parse(host) &&
          (host.starts_with("127.") || is_among(host, {"::1", "::", "0.0.0.0"})));
}

bool may_lead_to(const Url& server, const Url& url) {
  return is_on_this_machine(url) ? is_on_this_machine(server) : url.secure;
}

}  // namespace cloche::http

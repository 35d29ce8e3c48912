#include "doors/serve/json_api.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/json.h"

namespace cloche::serve {

int status_of(const Error& error) {
  switch (error.system_code) {
    case ENOTSUP:
      return 501;
    case EAGAIN:
    case EMFILE:
    case ENFILE:
      return 429;
    case ENOSPC:
    case EDQUOT:
      return 507;
    default:
      return error.system_code >= 400 ? error.system_code : 500;
  }
}

Value error_object(const Error& error) {
  return Value::Map{{"code", status_of(error)}, {"message", error.message}};
}

HttpResponse json_response(int status, const Value& body) {
  return {status, {}, {{"Content-Type", "application/json"}}, write_json(body)};
}

HttpResponse error_response(const Error& error) {
  HttpResponse response = json_response(status_of(error), error_object(error));
  if (response.status == 429) {
    response.headers.push_back({"Retry-After", "1"});
  }
  return response;
}

Value value_of(const std::map<std::string, std::string>& entries) {
  return Value::Map(entries.begin(), entries.end());
}

Value value_of(const std::vector<std::string>& items) {
  return Value::List(items.begin(), items.end());
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    parts.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(text.size(), parts.back().size() + 1));
  }
  return parts;
}

Moment now() {
  const auto elapsed = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(elapsed).count();
}

std::string describe_moment(Moment moment) {
  const auto seconds = static_cast<std::time_t>(moment / 1000);
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  std::array<char, 40> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%S", &parts);
  return cat(text.data(), '.', cat(1000 + moment % 1000).substr(1), 'Z');
}

std::optional<Moment> parse_moment(const std::string& text) {
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  std::int64_t milliseconds = 0;
  if (rest != nullptr && *rest == '.') {
    ++rest;
    for (int weight = 100; *rest >= '0' && *rest <= '9'; ++rest, weight /= 10) {
      milliseconds += (*rest - '0') * weight;
    }
  }
  std::tm zone{};
  if (rest == nullptr || ::strptime(rest, "%z", &zone) != text.c_str() + text.size()) {
    return std::nullopt;
  }
  return std::max<std::int64_t>((::timegm(&parts) - zone.tm_gmtoff) * 1000 + milliseconds, 0);
}

}  // namespace cloche::serve

#include "doors/http/connection.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <charconv>
#include <variant>

#include "base/spin.h"
#include "base/text.h"

namespace cloche::http {
namespace {

namespace beast = boost::beast;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr std::uint32_t kLargestRequestHead = 64 << 10;
/// For the whole of a head, counted from the last response, and for the whole of a body.
constexpr seconds kTimeForHead{30};
constexpr seconds kTimeForBody{120};
constexpr seconds kTimeToLinger{2};

std::string_view standard(beast::string_view text) { return {text.data(), text.size()}; }

/// The library's parser, filling in our own kind of request.
class Parser final : public beast::http::basic_parser<true> {
 public:
  HttpRequest request;

 private:
  using Text = beast::string_view;
  using Fault = beast::error_code;

  void on_request_impl(beast::http::verb, Text method, Text target, int, Fault&) override {
    request.method = standard(method);
    request.target = standard(target);
  }
  void on_field_impl(beast::http::field, Text name, Text value, Fault&) override {
    request.headers.push_back({std::string(standard(name)), std::string(standard(value))});
  }
  std::size_t on_body_impl(Text data, Fault&) override {
    request.body += standard(data);
    return data.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t, Text data, Fault& fault) override {
    return on_body_impl(data, fault);
  }
  void on_response_impl(int, Text, int, Fault&) override {}
  void on_header_impl(Fault&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Fault&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Fault&) override {}
  void on_finish_impl(Fault&) override {}
};

/// False at the end of the input, and at the deadline.
bool receive(int socket, std::string& buffer, Clock::time_point deadline) {
  std::array<char, 16 << 10> piece{};
  for (Clock::duration left; (left = deadline - Clock::now()) > Clock::duration::zero();) {
    pollfd watched{socket, POLLIN, 0};
    ::poll(&watched, 1, static_cast<int>(std::chrono::ceil<milliseconds>(left).count()));
    const ssize_t count = ::recv(socket, piece.data(), piece.size(), MSG_DONTWAIT);
    if (count > 0) {
      buffer.append(piece.data(), count);
      return true;
    }
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
      break;
    }
  }
  return false;
}

bool send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) {
      return false;
    }
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return true;
}

std::string head_of(int status, const Headers& headers, std::string_view framing) {
  const auto reason = beast::http::obsolete_reason(beast::http::int_to_status(status));
  std::string head = cat("HTTP/1.1 ", status, ' ', standard(reason), "\r\n");
  for (const auto& [name, value] : headers) {
    head += cat(name, ": ", value, "\r\n");
  }
  return cat(head, framing, "\r\n\r\n");
}

Refusal too_large(const Routes& routes) {
  return {413, cat("the request's body is larger than ", describe_size(routes.max_body))};
}

Refusal refusal_for(const beast::error_code& fault, const Routes& routes) {
  if (fault == beast::http::error::body_limit) {
    return too_large(routes);
  }
  return {fault == beast::http::error::header_limit ? 431 : 400,
          "the request is not valid HTTP: " + fault.message()};
}

struct Ended {};
struct Complete {};
using Progress = std::variant<Complete, Ended, Refusal>;

/// Parses the head, or if that has been parsed, the body.
Progress read_part(int socket, std::string& buffer, Parser& parser, const Routes& routes) {
  const bool head = !parser.is_header_done();
  const Clock::time_point deadline = Clock::now() + (head ? kTimeForHead : kTimeForBody);
  for (bool starved = buffer.empty(); !(head ? parser.is_header_done() : parser.is_done());) {
    if (starved && !receive(socket, buffer, deadline)) {
      return Ended{};
    }
    beast::error_code fault;
    buffer.erase(0, parser.put(boost::asio::buffer(buffer), fault));
    const bool incomplete = fault == beast::http::error::need_more;
    if (fault && !incomplete) {
      return refusal_for(fault, routes);
    }
    // The library has no limit of its own for the line before a chunk.
    if (incomplete && buffer.size() > kLargestRequestHead) {
      return refusal_for(beast::http::error::header_limit, routes);
    }
    starved = incomplete || buffer.empty();
  }
  return Complete{};
}

Progress read_request(int socket, std::string& buffer, Parser& parser, const Routes& routes) {
  parser.header_limit(kLargestRequestHead);
  parser.body_limit(routes.max_body);
  if (Progress head = read_part(socket, buffer, parser, routes); head.index() != 0) {
    return head;
  }
  if (std::optional<Refusal> refusal = routes.admit(parser.request)) {
    return *std::move(refusal);
  }
  if (parser.content_length().value_or(0) > routes.max_body) {
    return too_large(routes);
  }
  if (find_header(parser.request.headers, "expect") != nullptr) {
    send_all(socket, "HTTP/1.1 100 Continue\r\n\r\n");
  }
  // Trailers must not pass for headers, which have been checked.
  const std::size_t header_count = parser.request.headers.size();
  Progress body = read_part(socket, buffer, parser, routes);
  parser.request.headers.resize(header_count);
  return body;
}

}  // namespace

std::string_view Exchange::header(std::string_view name) const {
  const Header* found = find_header(request_.headers, name);
  return found != nullptr ? std::string_view(found->value) : std::string_view();
}

void Exchange::send(std::string_view bytes) { broken_ = broken_ || !send_all(socket_, bytes); }

void Exchange::respond(const HttpResponse& response) {
  send(
      cat(head_of(response.status, response.headers, cat("Content-Length: ", response.body.size())),
          request_.method == "HEAD" ? std::string_view() : response.body));
}

void Exchange::begin_stream(const Headers& headers) {
  streaming_ = true;
  send(head_of(200, headers, "Transfer-Encoding: chunked"));
}

bool Exchange::write(std::string_view data) {
  if (!data.empty()) {
    std::array<char, 16> digits{};
    const char* end = std::to_chars(digits.begin(), digits.end(), data.size(), 16).ptr;
    send(cat(std::string_view(digits.data(), end), "\r\n", data, "\r\n"));
  }
  return !broken_;
}

Exchange::Woken Exchange::wait(int fd, milliseconds patience) {
  std::array<pollfd, 2> watched{{{socket_, POLLRDHUP, 0}, {fd, POLLIN, 0}}};
  if (!broken_) {
    ::poll(watched.data(), watched.size(), static_cast<int>(patience.count()));
  }
  if (broken_ || watched[0].revents != 0) {
    broken_ = true;
    return Woken::kClientGone;
  }
  return watched[1].revents != 0 ? Woken::kReadable : Woken::kTimedOut;
}

bool Exchange::finish() {
  if (streaming_) {
    send("0\r\n\r\n");
  }
  return !broken_;
}

void refuse_connection(int socket, const Routes& routes, const Refusal& refusal) {
  HttpResponse response{refusal.status, {}, refusal.headers, routes.explain(refusal)};
  response.headers.push_back({"Content-Type", "application/json"});
  response.headers.push_back({"Connection", "close"});
  Exchange(socket, {}).respond(response);
  ::shutdown(socket, SHUT_WR);
}

void serve_connection(int socket, const Routes& routes) {
  std::string buffer;
  for (bool again = true; again;) {
    Parser parser;
    const Progress progress = read_request(socket, buffer, parser, routes);
    if (const auto* refusal = std::get_if<Refusal>(&progress)) {
      refuse_connection(socket, routes, *refusal);
      // Closing on unread input would reset the connection, and the client would miss the answer.
      for (const auto deadline = Clock::now() + kTimeToLinger; receive(socket, buffer, deadline);) {
        buffer.clear();
      }
    }
    if (!std::holds_alternative<Complete>(progress)) {
      return;
    }
    Exchange exchange(socket, std::move(parser.request));
    routes.handle(exchange);
    again = exchange.finish() && parser.keep_alive();
  }
}

}  // namespace cloche::http

// One HTTP request, and the ways to answer it.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/spin.h"
#include "cloche/error.h"
#include "http/body_budget.h"
#include "http/message.h"

namespace cloche::http {

class RequestReader;

/// How long a client has for a body, or for one message of a stream, that is held in memory.
inline constexpr std::chrono::seconds kTimeForWholeBody{120};
/// What a byte of such a body counts as. It is copied as it is parsed and passed on.
inline constexpr std::uint64_t kCopiesOfBody = 4;

struct Refusal {
  int status = 400;
  std::string reason;
  Headers headers = {};
};

/// The target of a request up to its query, as it was sent.
std::string_view path_of(const HttpRequest& request);
/// The first value of `name` in "a=1&b=2", decoded as a form's is.
std::optional<std::string> form_value(std::string_view form, std::string_view name);
/// The same within the query of a request.
std::optional<std::string> query_value(const HttpRequest& request, std::string_view name);
/// Turns "%41" into "A".
std::string percent_decode(std::string_view text);
/// The same, and "+" into a space.
std::string form_decode(std::string_view text);

/// Answer with one of `respond`; `begin_stream` and then `write`; or `take_over`. It is for the
/// connection's own thread.
class Exchange {
 public:
  enum class Woken : std::uint8_t { kReadable, kTimedOut, kClientGone };

  Exchange(int socket, RequestReader& reader, std::function<bool()> on_admit = {})
      : socket_(socket), reader_(reader), on_admit_(std::move(on_admit)) {}
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() { drop_body(); }

  /// Says that the request has shown a key or a token. Until then, its connection gives way to any
  /// new one. False if it has just done so, and the request is not to be acted on.
  [[nodiscard]] bool admit() { return !on_admit_ || on_admit_(); }

  /// Its body is empty unless `read_whole_body` has put it there.
  const HttpRequest& request() const;
  /// The value of the request's header with this lower-case name, or nothing.
  std::string_view header(std::string_view name) const;
  /// Takes these out of the request, so that whoever handles it next cannot pass them on.
  void forget_headers(const std::function<bool(const Header&)>& is_secret);

  /// Waits for the next piece of the body, which is free of chunk framing and of gzip and lasts
  /// until the next call. Empty at the end. Each error has a kind. The server's limit on
  /// the size holds both before and after gzip.
  Expected<std::string_view> read(Clock::time_point deadline = Clock::time_point::max());
  /// Puts the rest of the body in `request().body`. Errors are as above, with a further limit, and
  /// those of `hold`.
  Expected<void> read_whole_body(std::uint64_t limit);
  /// Adds a budget for `hold` to draw on. Call it before the body is read.
  void draw_on(std::shared_ptr<BodyBudget> budget) { budgets_.push_back(std::move(budget)); }
  /// Counts the request as taking this much memory, until the next call or its end. A little is
  /// always granted. Beyond that it is `kBusy` if one of the budgets lacks the rest.
  Expected<void> hold(std::uint64_t bytes);
  /// For a body that may rightly pause, such as a command's input. By default `read` gives a client
  /// 60 s for each piece.
  void set_read_patience(std::chrono::milliseconds patience);

  /// Whichever answer follows gets this header too.
  void add_header(Header header) { added_.push_back(std::move(header)); }
  /// A body that has not been read by now is dropped. So is a header that HTTP cannot carry.
  void respond(const HttpResponse& response);
  /// Sends the head at once. The body is chunked unless it has a `length`; if fewer bytes than that
  /// are written, the connection closes.
  void begin_stream(const Headers& headers, std::optional<std::uint64_t> length = std::nullopt,
                    int status = 200);
  /// False if the client has gone, or has read nothing for 30 s.
  bool write(std::string_view data);
  /// Closes the connection without ending the stream, so that the client sees it was cut short.
  void abort() { broken_ = true; }

  /// Waits until `fd` (-1 for none) can be read. A server that is stopping counts as a client that
  /// has gone.
  Woken wait(int fd, std::chrono::milliseconds patience);
  /// Never waits.
  bool client_has_gone() { return wait(-1, {}) == Woken::kClientGone; }

  struct Raw {
    /// Blocking, with a 30 s limit on a send. Any thread may use it until the handler returns, and
    /// the server then closes it. A server that is stopping shuts it down.
    int socket = -1;
    /// What has been received beyond the head, as it was sent. It goes before the socket's bytes.
    std::string unread;
  };
  /// Leaves HTTP, with nothing sent. Call it before any `read`.
  Raw take_over();

  /// Only for shutting it down, while the handler runs.
  int socket() const { return socket_; }
  /// What has been answered: 0 for nothing yet, and 101 after `take_over`.
  int status() const { return status_; }
  /// Ends a stream. False if the connection can take no other request.
  bool finish();

 private:
  Expected<void> read_rest(std::uint64_t limit);
  void drop_body();
  void send(std::string_view bytes);
  std::string head(int status, Headers headers);

  int socket_;
  RequestReader& reader_;
  const std::function<bool()> on_admit_;
  std::vector<std::shared_ptr<BodyBudget>> budgets_;
  /// What has been taken from each of them.
  std::uint64_t drawn_ = 0;
  Headers added_;
  int status_ = 0;
  bool chunked_ = false;
  std::uint64_t bytes_owed_ = 0;
  bool last_ = false;
  bool broken_ = false;
};

}  // namespace cloche::http

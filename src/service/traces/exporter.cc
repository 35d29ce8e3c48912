#include "service/traces/exporter.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <iterator>
#include <mutex>
#include <thread>
#include <utility>

#include "base/contained.h"
#include "base/environment.h"
#include "base/errors.h"
#include "base/spin.h"
#include "cloche/session.h"
#include "http/client.h"
#include "http/curl.h"
#include "service/log.h"

namespace cloche::service::traces {
namespace {

constexpr std::chrono::seconds kTimeForLastSpans{3};
constexpr std::chrono::milliseconds kFirstBackOff{250};

class Exporter {
 public:
  Exporter(Settings chosen, Url url) : settings(std::move(chosen)), url_(std::move(url)) {}

  const Settings settings;
  std::atomic<std::uint64_t> sent = 0, dropped = 0;

  void add(std::string span) {
    const std::lock_guard lock(mutex_);
    if (queue_.size() >= settings.most_queued) {
      ++dropped;
      return;
    }
    queue_.push_back(std::move(span));
    if (queue_.size() == settings.most_in_batch) {
      changed_.notify_one();
    }
  }

  void stop() {
    {
      const std::lock_guard lock(mutex_);
      end_ = Clock::now() + kTimeForLastSpans;
    }
    changed_.notify_one();
    thread_.join();
  }

 private:
  bool is_stopping() const { return end_.load() != Clock::time_point::max(); }

  void work() {
    for (bool more = true; more;) {
      // What fails for want of memory costs one batch.
      static_cast<void>(contained([&] { more = send_next(); }));
    }
  }

  /// False once there will be nothing more to send.
  bool send_next() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, settings.delay,
                      [&] { return is_stopping() || queue_.size() >= settings.most_in_batch; });
    if (queue_.empty() || Clock::now() >= end_.load()) {
      return !is_stopping();
    }
    const auto last = queue_.begin() + std::min(queue_.size(), settings.most_in_batch);
    const std::vector<std::string> batch(std::make_move_iterator(queue_.begin()),
                                         std::make_move_iterator(last));
    queue_.erase(queue_.begin(), last);
    lock.unlock();
    const Expected<void> delivered = deliver(batch);
    (delivered ? sent : dropped) += batch.size();
    if (!std::exchange(is_failing_, !delivered) && !delivered) {
      log("traces_dropped", {{"error", delivered.error().message}});
    }
    return true;
  }

  Expected<void> deliver(const std::vector<std::string>& batch) {
    HttpRequest request{"POST", url_.target, settings.headers,
                        encode_export(settings.resource, batch)};
    add_credentials(request.headers, url_);
    request.headers.push_back({"Content-Type", "application/x-protobuf"});
    request.headers.push_back({"User-Agent", cat("cloche/", version())});
    const Clock::time_point deadline = Clock::now() + settings.timeout;
    for (Clock::duration pause = kFirstBackOff;; pause *= 2) {
      const Expected<HttpResponse> response = client_.perform(
          {.url = url_,
           .request = request,
           .give_up = [&] { return Clock::now() >= std::min(deadline, end_.load()); },
           .max_body = 1 << 20,
           .certificates = settings.certificates});
      const int status = response ? response->status : 0;
      if (status / 100 == 2) {
        return {};
      }
      if (const auto seconds =
              response ? parse_whole<std::uint16_t>(header_value(response->headers, "retry-after"))
                       : std::nullopt) {
        pause = std::max<Clock::duration>(pause, std::chrono::seconds(*seconds));
      }
      // OTLP forbids trying again after any other status.
      const bool may_retry = !response || status == 429 || (status >= 502 && status <= 504);
      std::unique_lock lock(mutex_);
      if (!may_retry || is_stopping() || Clock::now() + pause >= deadline) {
        return response ? fail("the collector answered ", status) : response.error();
      }
      changed_.wait_for(lock, pause, [&] { return is_stopping(); });
    }
  }

  const Url url_;
  http::Client client_;
  bool is_failing_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> queue_;
  std::atomic<Clock::time_point> end_ = Clock::time_point::max();
  std::thread thread_{[this] { work(); }};
};

/// It is never destroyed, since a detached thread may end a span while the process ends.
std::atomic<Exporter*> the_exporter = nullptr;

Expected<void> start_exporter() {
  std::optional<Settings> settings = CLOCHE_TAKE(
      Settings::read([](const std::string& name) { return from_environment(name.c_str()); }));
  if (!settings) {
    return {};
  }
  CLOCHE_TRY(Curl::load());
  Expected<Url> url = Url::parse(*Curl::load(), settings->endpoint);
  if (!url) {
    return fail("OTEL_EXPORTER_OTLP_ENDPOINT is not an http or https URL");
  }
  the_exporter = new Exporter(*std::move(settings), *std::move(url));
  return {};
}

}  // namespace

Export::Export() {
  if (const Expected<void> started = contained(start_exporter); !started) {
    log("traces_off", {{"error", started.error().message}});
  }
}

Export::~Export() {
  if (Exporter* exporter = the_exporter) {
    exporter->stop();
  }
  flush_log();
}

const Settings* active_settings() {
  const Exporter* exporter = the_exporter;
  return exporter != nullptr ? &exporter->settings : nullptr;
}

void submit(const Span& span) {
  if (Exporter* exporter = the_exporter; exporter != nullptr && span.context.is_sampled &&
                                         !contained([&] { exporter->add(encode(span)); })) {
    ++exporter->dropped;
  }
}

ExportCounts export_counts() {
  const Exporter* exporter = the_exporter;
  return exporter != nullptr ? ExportCounts{exporter->sent, exporter->dropped} : ExportCounts{};
}

}  // namespace cloche::service::traces

#include "session/history/recorder.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/text.h"

namespace cloche::history {
namespace {

constexpr std::uint64_t kMostRoom = 256 << 10;
/// Each text of a record has at most this part of the history's size.
constexpr std::uint64_t kTextsPerHistory = 64;
constexpr std::uint64_t kLongestSubject = 256;
constexpr std::uint64_t kCostOfFile = 4096;

double millis_between(WallTime start, WallTime end) {
  return std::round(std::chrono::duration<double, std::micro>(end - start).count()) / 1000;
}

std::string_view name_of_kind(CallWatcher::Kind kind) {
  if (kind == CallWatcher::Kind::kResume) {
    return "resume";
  }
  return kind == CallWatcher::Kind::kCell ? "cell" : "command";
}

/// `request` is a method, a space and a URL.
void add_request(Value::Map& fields, Abridger& abridger, std::string_view request) {
  fields.emplace_back("method", abridger.text(request.substr(0, request.find(' '))));
  fields.emplace_back("url", abridger.text(request.substr(request.find(' ') + 1)));
}

Value text_or_null(std::string text) { return text.empty() ? Value() : Value(std::move(text)); }

}  // namespace

std::string name_of_answerer(const Options& options, const std::string& by) {
  if (options.id.empty()) {
    return by.empty() ? own_user_name() : by;
  }
  // A server knows the key alone. The rest is its client's word.
  std::string key = options.tenant.empty() ? "operator" : options.tenant;
  if (by.empty() || by == key) {
    return key;
  }
  const std::string suffix = cat(" (", key, ')');
  return by.ends_with(suffix) ? by : by + suffix;
}

std::shared_ptr<const Writer::Place> Writer::place_for(const Options& options) {
  if (!is_kept(options)) {
    return nullptr;
  }
  const std::lock_guard lock(mutex_);
  if (place_ && place_->name == options.name) {
    return place_;
  }
  const Expected<std::string> path = path_of(options);
  const Expected<Secrets> secrets = Secrets::parse(options.secrets);
  if (!path || !secrets) {
    ++missed_;
    return nullptr;
  }
  static_cast<void>(add_name(options));  // It can still be found by its id.
  Place place{options.name, path->substr(0, path->rfind('/')), *path, {}, secrets->outward()};
  place.head.bounds = {
      options.history_size,
      static_cast<Millis>(
          std::chrono::ceil<std::chrono::milliseconds>(options.history_retention).count())};
  const Substitutions none;
  Abridger abridger(none, kLongestSubject);
  place.head.subject = write_json(Value::Map{{"id", text_or_null(abridger.text(options.id))},
                                             {"name", text_or_null(abridger.text(options.name))},
                                             {"tier", name_of(options.tier)},
                                             {"language", name_of(options.language)}});
  return place_ = std::make_shared<const Place>(std::move(place));
}

Recorder::Recorder(Writer& writer, const Options& options)
    : writer_(writer), place_(writer.place_for(options)) {}

std::uint64_t Recorder::append(std::string_view json) {
  if (!file_) {
    file_.emplace(place_->path);
  }
  const Expected<std::uint64_t> number = file_->append(json, &place_->head);
  if (!number) {
    return 0;
  }
  note_growth(place_->folder, json.size() + (*number == 1 ? kCostOfFile : 0), place_->head.bounds);
  return *number;
}

std::uint64_t Recorder::add(const std::function<void(Value::Map&, Abridger&)>& fill) {
  if (!place_) {
    return 0;
  }
  if (const std::uint64_t missed = writer_.missed_.exchange(0);
      missed > 0 && append(write_json(Value::Map{{"kind", "gap"}, {"records", missed}})) == 0) {
    writer_.missed_ += missed;
  }
  const std::uint64_t size = place_->head.bounds.size;
  // JSON's escapes can make a text six times as long.
  for (std::uint64_t room = std::min(kMostRoom, size / kTextsPerHistory);; room /= 4) {
    Abridger abridger(place_->secrets, room);
    Value::Map fields;
    fields.reserve(16);
    fill(fields, abridger);
    if (abridger.has_cut()) {
      fields.emplace_back("truncated", true);
    }
    const std::string json = write_json(std::move(fields));
    if (json.size() <= std::min(size / 4, 16 * kMostRoom) || room == 0) {
      const std::uint64_t number = append(json);
      writer_.missed_ += number == 0 ? 1 : 0;
      return number;
    }
  }
}

void Recorder::answered(const Pending& call, const history::Answer& answer) {
  add([&](Value::Map& fields, Abridger& abridger) {
    fields = {{"kind", "approval"},
              {"call", text_or_null(answer.call)},
              {"approved", answer.approved},
              {"by", text_or_null(abridger.text(answer.by))},
              {"through", answer.through},
              {"reason", abridger.text(answer.reason)},
              {"tool", abridger.text(call.tool)}};
    abridger.add_value(fields, "arguments", call.arguments);
  });
}

void Recorder::collect_output(std::uint64_t limit) {
  static const RunOptions kCollecting;
  stdout_.emplace(Stream::kStdout, limit, kCollecting);
  stderr_.emplace(Stream::kStderr, limit, kCollecting);
}

void Recorder::spawned(std::string_view command) {
  began_ = std::chrono::system_clock::now();
  collect_output(kMostRoom / 4);
  number_ = add([&](Value::Map& fields, Abridger& abridger) {
    fields = {{"kind", "process"}, {"code", abridger.text(command)}, {"status", "unfinished"}};
  });
  file_.reset();
}

void Recorder::proxied(std::string_view lines) {
  for (const std::string_view line : split(trim_end(lines, "\n"), '\n')) {
    const std::string_view request = line.substr(0, line.find('\t'));
    const std::string_view refusal = trim(line.substr(request.size()));
    add([&](Value::Map& fields, Abridger& abridger) {
      fields.emplace_back("kind", "http");
      add_request(fields, abridger, request);
      fields.emplace_back("status", refusal.empty() ? "sent" : "error");
      if (!refusal.empty()) {
        fields.emplace_back("error",
                            Value::Map{{"name", "Denied"}, {"message", abridger.text(refusal)}});
      }
    });
  }
}

void Recorder::call_started(const Start& start) {
  began_ = start.time;
  if (!start.call.collect_output) {
    collect_output(4 * kMostRoom);
  }
  number_ = add([&](Value::Map& fields, Abridger& abridger) {
    fields.emplace_back("kind", name_of_kind(start.kind));
    if (start.kind != Kind::kResume) {
      fields.emplace_back("language", name_of(start.language));
      fields.emplace_back("code", abridger.text(start.code));
    }
    if (!start.call.inputs.empty()) {
      abridger.add_value(fields, "inputs", start.call.inputs);
    }
    fields.emplace_back("status", "unfinished");
  });
}

void Recorder::wrote(Stream stream, std::string_view bytes) {
  if (stdout_) {
    (stream == Stream::kStdout ? stdout_ : stderr_)->add(bytes);
  }
}

void Recorder::request_started(const Request& request, const ToolCall* arguments) {
  requests_[request.id] = add([&](Value::Map& fields, Abridger& abridger) {
    fields = {{"kind", request.effect.kind}, {"within", number_}};
    if (const std::string_view target = request.effect.target; arguments != nullptr) {
      fields.emplace_back("tool", abridger.text(target));
      abridger.add_value(fields, "arguments", arguments->arguments, arguments->extra);
    } else {
      add_request(fields, abridger, target);
    }
    fields.emplace_back("status", "unfinished");
  });
}

void Recorder::request_ended(const Request& request, const CallWatcher::Answer& answer) {
  const std::uint64_t start = requests_.extract(request.id).mapped();
  add([&](Value::Map& fields, Abridger& abridger) {
    fields = {{"ends", start},
              {"status", answer.failure ? "error" : "ok"},
              {"wall_ms", millis_between(request.began, answer.time)}};
    if (answer.failure) {
      fields.emplace_back("error", Value::Map{{"name", abridger.text(answer.failure->name)},
                                              {"message", abridger.text(answer.failure->message)}});
    } else if (request.effect.kind == "http") {
      fields.emplace_back("status_code", answer.result["status"]);
    } else {
      abridger.add_value(fields, "result", answer.result);
    }
    if (answer.is_too_large) {
      fields.emplace_back("truncated", true);
    }
  });
}

void Recorder::call_ended(const Expected<Result>& result) {
  const double wall_ms = millis_between(began_, std::chrono::system_clock::now());
  add([&](Value::Map& fields, Abridger& abridger) {
    fields.emplace_back("ends", number_);
    fields.emplace_back("wall_ms", wall_ms);
    const Result none;
    const Result& given = result ? *result : none;
    fields.emplace_back(
        "stdout", stdout_ ? abridger.text(stdout_->so_far()) : abridger.text(given.stdout_data));
    fields.emplace_back(
        "stderr", stderr_ ? abridger.text(stderr_->so_far()) : abridger.text(given.stderr_data));
    if (!result) {
      fields.emplace_back("status", "failed");
      fields.emplace_back("error", Value::Map{{"name", "Error"},
                                              {"message", abridger.text(result.error().message)}});
      return;
    }
    abridger.add_result(fields, *result);
    const bool was_cut =
        result->truncated || (stdout_ && (stdout_->truncated() || stderr_->truncated()));
    if (was_cut && !abridger.has_cut()) {
      fields.emplace_back("truncated", true);
    }
  });
}

}  // namespace cloche::history

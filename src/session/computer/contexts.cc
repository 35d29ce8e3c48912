#include "session/computer/contexts.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/environment.h"
#include "base/errors.h"
#include "policy/traits.h"
#include "session/call/outcome.h"
#include "session/computer/command_spec.h"
#include "session/computer/losses.h"
#include "session/computer/paths.h"
#include "tiers/native/requests.h"
#include "wire/value_codec.h"

namespace cloche::computer {
namespace {

constexpr std::size_t kMostContexts = 32;
constexpr std::size_t kIdBytes = 16;
/// Imports that are asked for may be slow, and the guest emulated.
constexpr auto kLongestStart = std::chrono::minutes(5);
/// A session's own grace is short so that a timeout is prompt. Here commands go on anyway, and
/// what counts is that a kernel on a busy machine keeps its variables.
constexpr Duration kLeastGrace = std::chrono::seconds(5);
constexpr Duration kLeastEmulatedGrace = std::chrono::seconds(30);

Options with_longer_grace(Options options) {
  options.grace = std::max(options.grace, is_emulated(options) ? kLeastEmulatedGrace : kLeastGrace);
  return options;
}

Value note_of(const Context& context, bool is_default) {
  return Value::Map{{"id", context.id},
                    {"language", name_of(context.language)},
                    {"directory", context.directory},
                    {"default", is_default}};
}

/// `note` has been through the guest or a snapshot.
std::optional<Context> context_from(std::string_view id, const Value& note) {
  const auto language = parse_language(note["language"].text());
  const auto directory = absolute_path(note["directory"].text());
  if (!language || !directory || !is_hex(id, 2 * kIdBytes)) {
    return std::nullopt;
  }
  return Context{std::string(id), *language, *directory};
}

void replace(Value& map, std::string_view key, const Value& value) {
  for (auto& [name, old] : *map.get<Value::Map>()) {
    if (name.text() == key) {
      old = value;
    }
  }
}

}  // namespace

Contexts::Contexts(AgentLink& link, Options options, Broker broker, Value configuration,
                   KernelCommand kernel_command)
    : link_(link),
      options_(with_longer_grace(std::move(options))),
      broker_(std::move(broker)),
      configuration_(std::move(configuration)),
      kernel_command_(std::move(kernel_command)) {}

void Contexts::adopt(const Value& found) {
  // A kernel may be older than its guest's network, so it is told of all variables.
  replace(configuration_, "env", found["env"]);
  for (const auto& [name, note] : found["contexts"].entries()) {
    if (const auto context = context_from(name.text(), note);
        context && entries_.size() < kMostContexts) {
      Entry& entry = *entries_.emplace_back(std::make_shared<Entry>());
      entry.context = *context;
      entry.is_default = note["default"].flag();
    }
  }
}

Expected<std::shared_ptr<Contexts::Entry>> Contexts::add(Language language, std::string directory,
                                                         bool is_default, std::string id) {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Entry>& entry : entries_) {
    if (is_default && entry->is_default && entry->context.language == language) {
      return entry;
    }
  }
  CLOCHE_TRY(kernel_command_(language));
  if (entries_.size() >= kMostContexts) {
    return Error{cat("the sandbox has ", kMostContexts, " contexts already: close one"), EAGAIN};
  }
  const auto entry = std::make_shared<Entry>();
  const Context& context = entry->context = {id.empty() ? random_hex(kIdBytes) : std::move(id),
                                             language, std::move(directory)};
  entry->is_default = is_default;
  const Value note = note_of(context, is_default);
  const AgentLink::Lock channel = CLOCHE_TAKE(link_.lock());
  CLOCHE_TRY(link_.tell("open_context", Value::Map{{"context", context.id}, {"note", note}}));
  return entries_.emplace_back(entry);
}

Expected<std::shared_ptr<Contexts::Entry>> Contexts::find(std::string_view id) {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Entry>& entry : entries_) {
    if (entry->context.id == id) {
      return entry;
    }
  }
  return Error{cat("there is no context ", quote(id)), ENOENT};
}

Expected<Context> Contexts::open(Language language, std::string_view directory) {
  std::string folder = CLOCHE_TAKE(absolute_path(directory));
  CLOCHE_TRY(link_.ask("stat", Value::Map{{"path", folder + '/'}}));
  const std::shared_ptr<Entry> entry = CLOCHE_TAKE(add(language, std::move(folder), false));
  const Turns::Turn turn = entry->turns.take(nullptr);
  if (const auto visit = enter(*entry); !visit) {
    (void)reset(entry->context.id, /*close=*/true);
    return visit.error();
  }
  return entry->context;
}

Expected<Context> Contexts::open_default(Language language) {
  return CLOCHE_TAKE(add(language, std::string(kHome), true))->context;
}

std::vector<Context> Contexts::list() {
  const std::lock_guard lock(mutex_);
  std::vector<Context> contexts;
  contexts.reserve(entries_.size());
  for (const std::shared_ptr<Entry>& entry : entries_) {
    contexts.push_back(entry->context);
  }
  return contexts;
}

Expected<void> Contexts::reset(std::string_view id, bool close) {
  const std::shared_ptr<Entry> entry = CLOCHE_TAKE(find(id));
  if (close) {
    const std::lock_guard lock(mutex_);
    std::erase(entries_, entry);
  }
  ++entry->resets;
  // Again, for a cell that came after the first and before the kill.
  CLOCHE_TRY(link_.ask("reset_context", Value::Map{{"context", id}, {"close", close}},
                       [entry](const Value&) { ++entry->resets; }));
  return {};
}

Expected<std::unique_ptr<ContextSandbox>> Contexts::enter(const Entry& entry) {
  const Context& context = entry.context;
  // A bash is not started ahead, so there is none to gain.
  const bool adopt = context.language == options_.language && !is_shell(context.language);
  auto visit = CLOCHE_TAKE(ContextSandbox::enter(link_, context.id, adopt, options_));

  // Sent with each cell, it also makes the kernel look for what commands have installed since.
  Value configuration = configuration_;
  replace(configuration, "typescript", context.language == Language::kTypeScript);
  visit->send(CLOCHE_FRAME_CONFIGURE, 0,
              CLOCHE_TAKE(encode_value(configuration, options_.max_message)));

  const Clock::time_point deadline = Clock::now() + kLongestStart;
  Expected<Value> ready = Value();
  if (!visit->found()["ready"].flag()) {
    const std::vector<std::string>& preload = options_.preload;
    const Value kernel = Value::Map{
        {"arguments", CLOCHE_TAKE(kernel_command_(context.language))},
        {"directory", context.directory},
        {"cells", true},
        {"preload", adopt ? Value::List(preload.begin(), preload.end()) : Value::List()}};
    ready = ask_agent(visit->channel(), "start", kernel, deadline);
  } else if (visit->found()["adopted"].flag()) {
    ready = ask_agent(visit->channel(), "change_directory", Value::Map{{"path", context.directory}},
                      deadline);
  }
  if (ready) {
    return visit;
  }
  const Death death = visit->kill();
  CLOCHE_TRY(link_.lock());
  const int code = ready.error().system_code;
  return Error{cat("cannot start the ", name_of(context.language),
                   " kernel: ", code == EPIPE ? death.message : ready.error().message),
               code == EAGAIN || code == ETIMEDOUT ? code : EIO};
}

Expected<Result> Contexts::execute(std::string_view id, const Computer::Cell& cell) {
  CLOCHE_TRY(check_variables(cell.env));
  const auto limits = limits_of_call(options_, cell.options);
  const auto request = encode_value(
      Value::Map{{"code", cell.code}, {"env", to_value(cell.env)}, {"want_value", true}},
      options_.max_message);
  if (!limits || !request) {
    return Error{(limits ? request.error() : limits.error()).message, EINVAL};
  }
  const std::shared_ptr<Entry> entry = CLOCHE_TAKE(find(id));
  const auto was_reset = [&, before = entry->resets.load()] { return entry->resets != before; };
  RunOptions call = cell.options;
  call.should_interrupt = [&] {
    return was_reset() || (cell.options.should_interrupt && cell.options.should_interrupt());
  };

  const Turns::Turn turn = entry->turns.take(call.should_interrupt);
  const auto entered = turn ? enter(*entry) : Error{};
  if (!turn || call.should_interrupt()) {
    return result_without_running(Status::kInterrupted, options_);
  }
  CLOCHE_TRY(entered);
  ContextSandbox& visit = **entered;
  UnfinishedRun run{.left = *limits};
  run.id = static_cast<std::uint32_t>(visit.found()["runs"].integer()) % INT32_MAX + 1;
  if (cell.on_start) {
    cell.on_start(run.id);
  }
  visit.send(CLOCHE_FRAME_RUN, run.id, *request);
  history::Recorder recorder(history_, options_);
  WatchedCall watched(
      {CallWatcher::Kind::kCell, cell.code, entry->context.language, options_, call},
      recorder.watcher());
  CallEnd end = Call({.sandbox = visit,
                      .broker = broker_,
                      .options = options_,
                      .call = call,
                      .inbox = std::make_shared<Inbox>(),
                      .run = run,
                      .on_display = cell.on_display,
                      .watched = &watched})
                    .drive();
  if (end.death && !link_.is_running() && !link_.death()) {
    return watched.end(Error{"the sandbox has ended", EPIPE});
  }
  if (end.death && was_reset()) {
    end.stop = Stop::kInterrupt;
  }
  const bool survived = end.answer && !(*end.answer)["ended"].flag();
  Result result = result_of(std::move(end), options_, *limits, {});
  if (!survived) {
    result.state = State::kLost;
    result.lost = {"variables"};
  }
  blame_memory_if_due(link_, options_, result);
  std::unique_lock lock(mutex_);
  const std::vector<std::string> unrestored = std::exchange(unrestored_, {});
  lock.unlock();
  tell_of_unrestored(unrestored, cell.options, result);
  return watched.end(std::move(result));
}

void Contexts::save(JailSaver& saver) {
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<Entry>> entries = entries_;
  lock.unlock();
  for (const std::shared_ptr<Entry>& entry : entries) {
    Value note = note_of(entry->context, entry->is_default);
    const Turns::Turn turn = entry->turns.try_take();
    const auto visit = turn ? ContextSandbox::enter(link_, entry->context.id, false, options_)
                            : fail("a cell was running");
    if (visit && (*visit)->found()["ready"].flag()) {
      saver.add_kernel({**visit, options_}, std::move(note));
      continue;
    }
    saver.add_kernel_without_variables(std::move(note));
    if (!visit) {
      saver.lose(cat("variables (", visit.error().message, ")"));
    }
  }
}

void Contexts::restore(SavedJail saved) {
  for (const auto& [note, variables] : saved.kernels) {
    const std::optional<Context> context = context_from(note["id"].text(), note);
    const auto entry =
        context ? add(context->language, context->directory, note["default"].flag(), context->id)
                : fail("their context is malformed");
    if (variables.answer.is_null()) {
      continue;
    }
    if (const auto visit = entry ? enter(**entry) : entry.error()) {
      KernelAccess{**visit, options_}.load_variables(variables, saved.lost);
    } else {
      saved.lost.add(cat("variables (", visit.error().message, ")"));
    }
  }
  unrestored_ = saved.lost.lines();
}

}  // namespace cloche::computer

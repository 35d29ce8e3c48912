#include "cloche/session.h"

#include "base/errors.h"
#include "policy/grants.h"
#include "policy/traits.h"
#include "session/cell_text.h"
#include "session/check/checker.h"
#include "session/core.h"
#include "session/host_check.h"
#include "session/one_call.h"
#include "session/store/snapshot.h"
#include "tiers/auto_tier.h"
#include "tiers/jail/pool.h"
#include "tiers/tiers.h"
#include "wire/folder_tree.h"

namespace cloche {

Session::Session(std::shared_ptr<Core> core) : core_(std::move(core)) {}
Session::Session(Session&&) noexcept = default;

Session& Session::operator=(Session&& other) noexcept {
  if (this != &other) {
    close();
    core_ = std::move(other.core_);
  }
  return *this;
}

Session::~Session() { close(); }

Expected<Session> Session::open(Options options) {
  Grants::leave_quota(options);
  return Session(CLOCHE_TAKE(Core::open(std::move(options), Core::Life::kLasting)));
}

Expected<Session> Session::restore(std::string_view snapshot, Options options) {
  Grants::leave_quota(options);
  CLOCHE_TRY(take_stored_tier(options, tier_of_snapshot(snapshot), "the snapshot"));
  options = CLOCHE_TAKE(resolve_options(std::move(options)));
  SessionState state = CLOCHE_TAKE(open_snapshot(snapshot, options));
  options.language = state.language;
  return Session(
      CLOCHE_TAKE(Core::open(std::move(options), Core::Life::kLasting, std::move(state))));
}

Expected<Result> Session::run(std::string_view code, const RunOptions& options) {
  return core_->run(code, options);
}
Expected<Result> Session::shell(std::string_view command, RunOptions options) {
  options.shell = true;
  return core_->run(command, options);
}
void Session::interrupt() { core_->interrupt(); }
void Session::interrupt_commands() { core_->interrupt_commands(); }
void Session::interrupt_cell() { core_->interrupt_cell(); }

Expected<Result> Session::exec(CommandSpec command, std::string_view input,
                               const RunOptions& options) {
  return core_->exec(std::move(command), input, options);
}
Expected<GuestProcess> Session::spawn(CommandSpec command) {
  return core_->spawn(std::move(command));
}
Expected<int> Session::connect_to_port(std::uint16_t port) {
  return CLOCHE_TAKE(core_->connect_to_port(port)).release();
}
Expected<void> Session::wait_for_port(std::uint16_t port, std::optional<Duration> timeout) {
  return core_->wait_for_port(port, timeout);
}
Expected<std::unique_ptr<PortForward>> Session::forward_port(std::uint16_t port,
                                                             std::uint16_t host_port) {
  return core_->forward_port(port, host_port);
}

Expected<void> Session::store_as(const std::string& name) { return core_->store_as(name); }

Expected<Result> Session::resume(std::optional<bool> approve, const RunOptions& options) {
  return core_->resume(approve, options);
}
std::optional<Pending> Session::pending() const { return core_->pending(); }

Expected<std::string> Session::snapshot() { return core_->snapshot(); }
Expected<std::string> Session::snapshot_with(const SnapshotOptions& options) {
  return core_->snapshot(options);
}
Expected<Session> Session::fork() { return Session(CLOCHE_TAKE(core_->fork())); }
Expected<void> Session::sleep() { return core_->sleep(); }

std::string Session::describe() const { return core_->describe(); }
Expected<Completions> Session::complete(std::string_view code, std::size_t cursor) {
  return core_->complete(code, cursor);
}
Expected<void> Session::install(const std::vector<std::string>& requirements) {
  return core_->install(requirements);
}
Expected<void> Session::set_tools(std::vector<Tool> tools) {
  return core_->set_tools(std::move(tools));
}

Expected<std::string> Session::read_file(std::string_view path) { return core_->read_file(path); }
Expected<std::string> Session::read_small_file(std::string_view path, std::uint64_t limit) {
  return core_->read_file(path, limit);
}
Expected<void> Session::write_file(std::string_view path, std::string_view data) {
  return core_->write_file(path, data);
}
Expected<std::vector<FileEntry>> Session::list_files(std::string_view path) {
  return core_->list_files(path);
}
Expected<void> Session::remove_file(std::string_view path) { return core_->remove_file(path); }

Expected<FileStatus> Session::stat_file(std::string_view path) { return core_->stat_file(path); }
Expected<void> Session::make_folder(std::string_view path) { return core_->make_folder(path); }
Expected<void> Session::move_file(std::string_view path, std::string_view to) {
  return core_->move_file(path, to);
}

Expected<void> Session::upload(const std::string& host_path, std::string_view path) {
  return core_->upload(stream_of_tree(host_path), last_name(host_path), path);
}
Expected<void> Session::download(std::string_view path, const std::string& host_path) {
  return decode_tree([&](const ByteSink& take) { return core_->download(path, take); },
                     *tree_writer({host_path, last_name(path)}), core_->most_file_bytes());
}
Expected<void> Session::upload_stream(const ByteSource& stream, std::string_view name,
                                      std::string_view path) {
  return core_->upload(stream, last_name(name), path);
}
Expected<void> Session::download_stream(std::string_view path, const TakeBytes& take) {
  // Taken apart and put together again, so that the caller gets a stream that is bounded and sound.
  return encode_tree(
      [&](TreeSink& sink) {
        return decode_tree(
            [&](const ByteSink& of_guest) { return core_->download(path, of_guest); }, sink,
            core_->most_file_bytes());
      },
      take);
}

std::vector<std::string> Session::not_restored() const { return core_->not_restored(); }
const Options& Session::options() const { return core_->options(); }

void Session::close() {
  if (core_) {
    core_->close();
  }
}

Expected<std::shared_ptr<Session::Core>> open_for_one_call(std::string_view code, Options options,
                                                           const RunOptions& call) {
  Grants::leave_quota(options);
  using Life = Session::Core::Life;
  const Life life = options.name.empty() ? Life::kOneCall : Life::kLasting;
  options.fuel = call.fuel ? call.fuel : options.fuel;
  options.tier =
      is_automatic(options.tier)
          ? choose_tier(mend_cell(code, options.language, call).value_or(std::string(code)),
                        options)
          : options.tier;
  options.scripts_only = call.script.has_value();
  return Session::Core::open(std::move(options), life);
}

Expected<Result> run(std::string_view code, Options options, const RunOptions& call) {
  std::optional<InterruptibleWaits> waits;
  if (!options.name.empty() && call.should_interrupt) {
    waits.emplace(call.should_interrupt);
  }
  const Options place{.tier = options.tier};
  const auto core = open_for_one_call(code, std::move(options), call);
  if (!core) {
    return waits ? result_of_wait(core.error(), place) : core.error();
  }
  auto result = (*core)->run(code, call);
  (*core)->close();
  return result;
}

Expected<void> prepare(Options options, std::size_t count) {
  options = CLOCHE_TAKE(resolve_options(std::move(options)));
  if (!traits_of(options.tier).is_native) {
    return fail("only native kernels are prepared; a wasm sandbox starts at once");
  }
  CLOCHE_TRY(Broker::open(options));
  if (traits_of(options.tier).is_machine) {
    // One start makes the image, the template and the packages, which serve any number.
    CLOCHE_TRY(MachineSandbox::start(options));
    return {};
  }
  return prepare_jail_sandboxes(options, count);
}

Expected<void> check_host(const Options& options, std::vector<std::string>& notes) {
  return check_tier_on_host(options, notes);
}

void release_idle_workers() {
  end_idle_sandboxes();
  end_idle_checkers();
}

}  // namespace cloche

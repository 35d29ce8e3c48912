#include "session/guest_preload.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/errors.h"
#include "base/long_step.h"
#include "broker/packages.h"
#include "cloche/session.h"
#include "session/call/outcome.h"
#include "session/guest.h"
#include "session/open_grants.h"
#include "tiers/wasm/guests.h"
#include "tiers/wasm/shipped.h"
#include "wire/value_codec.h"

namespace cloche {
namespace {

/// A timeout that suits a session's cells may well be too short for its imports.
constexpr Duration kLeastImportTime = std::chrono::seconds(10);

Error explain(const Result& result, const Options& options) {
  if (result.status == Status::kInterrupted) {
    return {"interrupted while preloading", ECANCELED};
  }
  const std::string modules = join(options.preload, ", ");
  const GuestError error = result.error.value_or(GuestError{});
  return fail("cannot preload ", quote(modules), " (", name_of(result.status),
              "): ", printable(cat(error.name, ": ", error.message.substr(0, 500))),
              error.hint.empty() ? "" : cat('\n', printable(error.hint.substr(0, 500))));
}

Expected<wasm::Layer> import_modules(const Options& session, const wasm::ShippedGuest& base,
                                     const std::string& code) {
  const LongStep step("importing the modules to preload, once");
  // Only what is named here reaches the image, which sessions with other grants will share.
  Options options = CLOCHE_TAKE(resolve_options({
      .timeout = std::max(session.timeout, kLeastImportTime),
      .memory = session.memory,
      .disk = session.disk,
      .max_message = session.max_message,
      .packages = session.packages,
      .state_dir = session.state_dir,
      .tenant = session.tenant,
  }));
  const Broker broker = CLOCHE_TAKE(open_grants(options));
  wasm::History history;
  const auto sandbox = CLOCHE_TAKE(wasm::WasmSandbox::start(
      options, CLOCHE_TAKE(wasm::find_guest(options, base.id, /*metered=*/false)), &history));

  const CallLimits limits{.timeout = options.timeout};
  UnfinishedRun run{.id = 1, .left = limits};
  sandbox->send(CLOCHE_FRAME_CONFIGURE, 0, broker.configuration());
  sandbox->begin_call(run.id, budget_of(run, options));
  sandbox->send(CLOCHE_FRAME_RUN, run.id,
                CLOCHE_TAKE(encode_value(Value::Map{{"code", code}}, options.max_message)));
  const RunOptions call{.should_interrupt = InterruptibleWaits::should_stop};
  CallEnd end = Call({.sandbox = *sandbox,
                      .broker = broker,
                      .options = options,
                      .call = call,
                      .inbox = std::make_shared<Inbox>(),
                      .run = run})
                    .drive();
  if (end.fault) {
    return *end.fault;
  }
  if (const Result result = result_of(std::move(end), options, limits, {});
      result.status != Status::kOk) {
    return explain(result, session);
  }
  if (!sandbox->can_checkpoint()) {
    return fail("cannot preload a module that leaves a thread running; import it in a cell");
  }
  CLOCHE_TRY(sandbox->checkpoint());
  return wasm::make_layer(base.stem, *history.checkpoint);
}

/// The same requirements may give later versions once their folder has been removed.
Expected<std::string> identity_of_packages(const Options& options) {
  if (options.packages.empty()) {
    return std::string();
  }
  const std::string folder = CLOCHE_TAKE(provide_packages(options.packages, options.state_dir));
  struct stat status{};
  if (::stat(folder.c_str(), &status) != 0) {
    return errno_error("cannot use the packages in ", quote(folder));
  }
  return cat(folder, ' ', status.st_mtim.tv_sec, '.', status.st_mtim.tv_nsec);
}

}  // namespace

Expected<wasm::CachedImage> provide_preloaded_image(const Options& options) {
  const wasm::ShippedGuest& base = *CLOCHE_TAKE(wasm::default_guest(options.language));
  const wasm::Names modules(options.preload.begin(), options.preload.end());
  for (const wasm::ShippedLayer& layer : wasm::shipped_layers(base)) {
    if (layer.modules == modules && options.packages.empty()) {
      return wasm::CachedImage{layer.id};
    }
  }
  const std::string code = CLOCHE_TAKE(wasm::warm_up_code("preload", options.preload));
  return wasm::provide_image(
      options.state_dir,
      // The image comes from a worker that the tenant's code may have run in.
      cat(options.tenant, base.id, '\n', CLOCHE_TAKE(identity_of_packages(options)), '\n', code),
      [&] { return import_modules(options, base, code); }, InterruptibleWaits::should_stop);
}

}  // namespace cloche

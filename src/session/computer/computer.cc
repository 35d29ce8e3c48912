#include "session/computer/computer.h"

#include <algorithm>

#include "base/errors.h"
#include "policy/grants.h"
#include "policy/limits.h"
#include "policy/traits.h"
#include "session/computer/kinds.h"
#include "session/computer/paths.h"

namespace cloche {
namespace {

class AcknowledgingFeed final : public Feed<CommandEvent> {
 public:
  AcknowledgingFeed(std::unique_ptr<Feed<CommandEvent>> feed, std::function<void()> keep)
      : feed_(std::move(feed)), keep_(std::move(keep)) {}

  int fd() const override { return feed_->fd(); }
  Expected<std::vector<CommandEvent>> take() override {
    Expected<std::vector<CommandEvent>> events = feed_->take();
    if (events && !events->empty() && events->back().kind == CommandEvent::Kind::kExit) {
      keep_();
    }
    return events;
  }

 private:
  const std::unique_ptr<Feed<CommandEvent>> feed_;
  const std::function<void()> keep_;
};

Expected<std::shared_ptr<Computer>> start_from(const computer::SavedComputer* from,
                                               std::span<const std::string> progress,
                                               Options options) {
  if (!options.name.empty() || std::ranges::any_of(options.tools, &Tool::approval)) {
    return Error{"a shared sandbox has no stored name, and no tools that need approval", EINVAL};
  }
  auto resolved = resolve_options(std::move(options));
  if (!resolved) {
    return Error{resolved.error().message, EINVAL};
  }
  resolved->tier_is_fixed = true;
  // Here, since a wasm computer opens several sessions in its life, and they are to share it.
  if (!resolved->grants || !resolved->grants->quota()) {
    CLOCHE_TRY(Grants::claim(*resolved));
  }
  return !traits_of(resolved->tier).is_native
             ? computer::start_wasm_computer(*std::move(resolved), from, progress)
             : computer::start_native_computer(*std::move(resolved), from, progress);
}

}  // namespace

Computer::Computer(const Options& options)
    : Files(std::bind_front(&Computer::ask_and_acknowledge, this), options.max_message,
            computer::absolute_path) {}

bool Computer::only_reads(std::string_view operation) {
  return is_among(operation, {"stat", "list", "read"});
}

Expected<Value> Computer::ask_and_acknowledge(std::string_view operation, Value argument) {
  const bool is_piece = operation == "write_at" || !argument["last"].flag(true);
  Expected<Value> answer = ask(operation, std::move(argument));
  if (answer && !is_piece && !only_reads(operation)) {
    acknowledge();
  }
  return answer;
}

std::unique_ptr<Feed<CommandEvent>> Computer::acknowledging(
    std::unique_ptr<Feed<CommandEvent>> feed) const {
  return keep_ ? std::make_unique<AcknowledgingFeed>(std::move(feed), keep_) : std::move(feed);
}

Expected<std::shared_ptr<Computer>> Computer::start(Options options) {
  return start_from(nullptr, {}, std::move(options));
}

Expected<std::shared_ptr<Computer>> Computer::restore(std::string_view snapshot, Options options) {
  const computer::SavedComputer saved =
      CLOCHE_TAKE(computer::read_saved_computer(snapshot, options.tier));
  return start_from(&saved, {}, std::move(options));
}

Expected<std::shared_ptr<Computer>> Computer::recover(std::string_view snapshot,
                                                      std::span<const std::string> progress,
                                                      Options options) {
  if (snapshot.empty()) {
    return start_from(nullptr, progress, std::move(options));
  }
  const computer::SavedComputer saved =
      CLOCHE_TAKE(computer::read_saved_computer(snapshot, options.tier));
  return start_from(&saved, progress, std::move(options));
}

}  // namespace cloche

#include "service/history_keeper.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <tuple>

#include "base/contained.h"
#include "base/errors.h"
#include "session/history/history.h"

namespace cloche::service {

Expected<std::jthread> keep_histories(const Offer& offer) {
  CLOCHE_TRY(offer.check_hidden(history::kFolder, "the histories of sessions"));
  return std::jthread([state_dir = offer.options.state_dir,
                       retention = offer.options.history_retention](const std::stop_token& stop) {
    const Duration between =
        std::clamp<Duration>(retention / 10, std::chrono::seconds(1), std::chrono::hours(1));
    std::mutex mutex;
    std::condition_variable_any never;
    for (std::unique_lock lock(mutex); !stop.stop_requested();) {
      // What fails for want of memory is tried again in the next round.
      std::ignore = contained([&] { history::sweep_all(state_dir, retention); });
      never.wait_for(lock, stop, between, [] { return false; });
    }
  });
}

}  // namespace cloche::service

#include "programs/worker/prepared.h"

#include <algorithm>
#include <utility>

#include "tiers/wasm/control.h"

namespace cloche::wasm {

const std::string* PreparedStates::find(std::string_view payload) const {
  const auto found = std::ranges::find(states_, payload, &State::payload);
  return found != states_.end() ? &found->patches : nullptr;
}

void PreparedStates::add(std::string payload, std::string patches) {
  patches.shrink_to_fit();
  bytes_ += payload.size() + patches.size();
  states_.push_back({std::move(payload), std::move(patches)});
  while (states_.size() > kMostPreparedCells || bytes_ > 2 * kLargest) {
    bytes_ -= states_.front().payload.size() + states_.front().patches.size();
    states_.pop_front();
  }
}

}  // namespace cloche::wasm

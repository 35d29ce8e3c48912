#include "tiers/wasm/repeated_cells.h"

#include <algorithm>
#include <array>
#include <functional>
#include <mutex>
#include <string_view>
#include <utility>

#include "base/per_process.h"
#include "tiers/wasm/control.h"
#include "wire/value_codec.h"

namespace cloche::wasm {
namespace {

/// What the compiler leaves in memory is about a hundred times the source.
constexpr std::size_t kLongestPreparedCell = 12 << 10;

/// A hash only decides what is worth preparing. The worker goes by the whole text.
class LatestCells {
 public:
  bool note(std::size_t hash) {
    const std::lock_guard lock(mutex_);
    if (std::ranges::find(hashes_, hash) != hashes_.end()) {
      return true;
    }
    hashes_.at(count_++ % hashes_.size()) = hash;
    return false;
  }

 private:
  std::mutex mutex_;
  std::array<std::size_t, kMostPreparedCells> hashes_{};
  std::size_t count_ = 0;
};

}  // namespace

std::optional<std::string> preparation_for(const Value& run) {
  // The code of a script is bytes, and is compiled only once its name and folder are set.
  const auto* code = run["code"].get<std::string>();
  if (code == nullptr || code->size() > kLongestPreparedCell ||
      !per_process<LatestCells>().note(std::hash<std::string>()(*code))) {
    return std::nullopt;
  }
  auto request = encode_value(Value::Map{{"code", *code}, {"want_value", run["want_value"]}},
                              2 * kLongestPreparedCell);
  return request ? std::optional(*std::move(request)) : std::nullopt;
}

}  // namespace cloche::wasm

// The reader of a computer's snapshot. Each input is also tried behind a right header, and as the
// damage to a right archive.
#include "session/computer/saved_computer.h"

#include <cstdlib>

namespace {

constexpr std::uint64_t kLimit = 1 << 20;

void read(std::string_view bytes) {
  using namespace cloche;
  if (const auto saved = computer::read_saved_computer(bytes, Tier::kJail)) {
    std::uint64_t total = 0;
    (void)computer::read_pieces(saved->content, kLimit, [&](std::string_view piece) {
      if ((total += piece.size()) > kLimit) {
        std::abort();
      }
      return Expected<void>();
    });
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cloche::computer;
  const std::string input(reinterpret_cast<const char*>(data), size);
  const std::string header = snapshot_header(cloche::Tier::kJail, false);
  read(input);
  read(header + input);

  std::string whole = header;
  if (!append_piece(whole, input) || !append_piece(whole, "")) {
    std::abort();
  }
  if (size >= 2) {
    whole[data[0] % whole.size()] = input[1];
  }
  read(whole);
  return 0;
}

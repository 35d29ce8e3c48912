// The snapshot reader. A fuzzer cannot guess a checksum, so each input is also tried as the content
// of a snapshot whose checksum is right, and as a description.
#include "session/store/snapshot.h"

#include <cstdlib>

#include "base/crypto.h"
#include "wire/bytes.h"

namespace {

constexpr std::uint64_t kMemory = 1 << 20;

void check(const cloche::SessionState& state) {
  // What has been accepted must be storable, and acceptable again.
  if (!cloche::read_snapshot(*cloche::write_snapshot(state), 64 * kMemory)) {
    std::abort();
  }
}

/// `original` with the bytes of `changes`, which are pairs of a position and a value, written in.
std::string mutate(std::string original, std::string_view changes) {
  cloche::ByteReader reader(changes);
  while (const auto position = reader.read<std::uint16_t>()) {
    original[*position % original.size()] = reader.read<char>().value_or(0);
  }
  return original;
}

cloche::SessionState example() {
  cloche::SessionState state;
  state.history = {"guest", std::make_shared<cloche::wasm::Checkpoint>(), "events", "frames"};
  state.run = {.gate = cloche::Gate{1, {"pay", {{"amount", 1}}}, "token"},
               .held = {{CLOCHE_FRAME_STDOUT, 0, "text"}},
               .unanswered = {2}};
  return state;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  constexpr std::size_t kChecksumSize = 64;
  static const std::string kDescription = cloche::write_description(example());
  static const std::string kSnapshot = *cloche::write_snapshot(example());
  const std::string_view input(reinterpret_cast<const char*>(data), size);

  std::string sealed = mutate(kSnapshot.substr(0, kSnapshot.size() - kChecksumSize), input);
  sealed += cloche::sha256(sealed);
  for (const std::string_view bytes : {input, std::string_view(sealed)}) {
    if (const auto snapshot = cloche::read_snapshot(bytes, kMemory)) {
      check(snapshot->state);
    }
  }
  for (const std::string& description : {std::string(input), mutate(kDescription, input)}) {
    if (const auto state =
            cloche::read_description(description, {"", "events", "frames", "machine", "paused"})) {
      check(*state);
    }
  }
  return 0;
}

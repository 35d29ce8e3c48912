// What an agent sends to a computer: its answer to `take_over`, and the frames that follow.
#include <future>

#include "../unit/scripted_guest.h"
#include "support.h"
#include "wire/bytes.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cloche;
  using test::ScriptedGuest;
  const std::string_view input = fuzz::text_of(data, size);
  ScriptedGuest guest;
  const Expected<Value> found = decode_value(input, 1 << 20);
  if (!guest.start(found ? *found : ScriptedGuest::one_command())) {
    return 0;
  }
  auto answering = std::async(std::launch::async, [&] { guest.answer({}); });
  const auto changes = guest.watches.watch("/tmp", false);
  answering.get();
  const auto output = guest.commands.attach(ScriptedGuest::kPid);
  static_cast<void>(guest.commands.send_input(ScriptedGuest::kPid, "input", [] { return true; }));

  // Types and ids are drawn from those that mean something.
  struct Head {
    std::uint8_t type, id, size;
  };
  ByteReader reader(input);
  while (const auto head = reader.read<Head>()) {
    guest.send(CLOCHE_FRAME_STREAM_DATA + head->type % 9, head->id % 9,
               reader.take(head->size % 32).value_or(""));
  }
  ::shutdown(guest.agent.fd(), SHUT_RDWR);
  fuzz::require(!guest.link.ask("usage", {}));
  while (output && (*output)->take()) {
  }
  while (changes && (*changes)->take()) {
  }
  return 0;
}

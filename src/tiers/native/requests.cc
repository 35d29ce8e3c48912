#include "tiers/native/requests.h"

#include <limits>

#include "base/errno_names.h"
#include "base/errors.h"
#include "wire/answer.h"
#include "wire/value_codec.h"

namespace cloche {

void send_request(Channel& agent, std::uint32_t id, std::string_view operation, Value argument) {
  const auto payload = encode_value(Value::List{operation, std::move(argument)},
                                    std::numeric_limits<std::uint32_t>::max());
  // What cannot be encoded is sent empty, which ends the agent.
  agent.queue(CLOCHE_FRAME_REQUEST, id, payload ? *payload : "");
}

Expected<Value> read_answer(const Frame& result) {
  const auto answer =
      GuestAnswer::unpack(CLOCHE_TAKE(decode_value(result.payload, kLargestAgentAnswer)));
  if (result.type != CLOCHE_FRAME_RESULT || !answer) {
    return fail("the guest agent sent something other than an answer");
  }
  const Value& content = answer->content;
  if (answer->ok) {
    return content;
  }
  return Error{printable(content["message"].text()), errno_named(content["name"].text())};
}

Expected<Value> ask_agent(Channel& agent, std::string_view operation, Value argument,
                          Clock::time_point deadline) {
  send_request(agent, 0, operation, std::move(argument));
  return read_answer(CLOCHE_TAKE(agent.receive_until(deadline)));
}

}  // namespace cloche

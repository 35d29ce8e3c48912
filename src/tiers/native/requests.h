// The host's side of a request to the guest agent.
#pragma once

#include <string_view>

#include "cloche/value.h"
#include "wire/channel.h"

namespace cloche {

/// The most that the answer to one of these requests may hold.
inline constexpr std::uint64_t kLargestAgentAnswer = 1 << 20;

void send_request(Channel& agent, std::uint32_t id, std::string_view operation, Value argument);

/// The value in a `result` frame. A failure that is named after an errno carries it.
Expected<Value> read_answer(const Frame& result);

/// Both, for when nothing else is happening on the channel. EPIPE if the agent has gone.
Expected<Value> ask_agent(Channel& agent, std::string_view operation, Value argument,
                          Clock::time_point deadline);

}  // namespace cloche

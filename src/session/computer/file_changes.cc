#include "session/computer/file_changes.h"

#include <cerrno>

#include "base/errors.h"
#include "session/computer/pieces.h"
#include "session/computer/saved_jail.h"

namespace cloche::computer {

Expected<std::optional<std::string>> collect_changes(Agent& agent, std::uint64_t room) {
  if (const Agent::Changes found = CLOCHE_TAKE(agent.survey_changes());
      found != Agent::Changes::kSome) {
    return found == Agent::Changes::kNone ? std::optional(std::string()) : std::nullopt;
  }
  std::string changes;
  PieceWriter pieces(changes, largest_own_files(agent.options()));
  const auto take = [&](std::string_view data) {
    return changes.size() <= room ? pieces.add(data) : Error{"", EFBIG};
  };
  if (agent.read_changes(take) && pieces.finish() && changes.size() <= room) {
    return changes;
  }
  agent.forget_changes();
  return std::nullopt;
}

Expected<void> apply_changes(Agent& agent, std::string_view changes) {
  const Agent::Freeze still = changes.empty() ? Agent::Freeze(nullptr, nullptr) : agent.freeze();
  for (ByteReader reader(changes); !reader.rest().empty();) {
    const std::string_view pieces = CLOCHE_TAKE(take_pieces(reader));
    CLOCHE_TRY(in_context(
        agent.write_own_files(bytes_of_pieces(pieces, largest_own_files(agent.options()))),
        "cannot restore the session's latest files: "));
  }
  return {};
}

}  // namespace cloche::computer

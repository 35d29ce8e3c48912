#pragma once

#include <map>
#include <memory>

#include "session/computer/agent_link.h"
#include "session/computer/event_queue.h"

namespace cloche::computer {

/// The folders that a computer watches. Files cannot be held up, so a feed whose reader falls too
/// far behind ends with ENOBUFS.
class Watches final : public AgentLink::Listener {
 public:
  explicit Watches(AgentLink& link) : link_(link) {}

  Expected<std::unique_ptr<Feed<FileEvent>>> watch(std::string_view path, bool recursive);

  Expected<bool> take(const Frame& frame) override;
  void tend() override;
  void end(const Error& why) override;

 private:
  using Queue = EventQueue<FileEvent>;

  AgentLink& link_;
  std::map<std::uint32_t, std::shared_ptr<Queue>> queues_;
  std::uint32_t last_id_ = 0;
};

}  // namespace cloche::computer

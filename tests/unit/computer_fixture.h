// Real computers. Native ones are jails, unless CLOCHE_TEST_TIER names another tier.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "base/poller.h"
#include "base/spin.h"
#include "cloche/session.h"
#include "session/computer/computer.h"

namespace cloche::test {

inline constexpr auto kPatience = std::chrono::minutes(2);

template <typename T>
T must(Expected<T>&& outcome) {
  if (!outcome) {
    throw std::runtime_error(outcome.error().message);
  }
  if constexpr (!std::is_void_v<T>) {
    return *std::move(outcome);
  }
}

/// The errno of a failure, or -1 for a success.
template <typename T>
int code_of(const Expected<T>& outcome) {
  return outcome ? -1 : outcome.error().system_code;
}

inline void wait_until(const std::function<bool()>& condition) {
  for (const Clock::time_point deadline = Clock::now() + kPatience; !condition();) {
    if (Clock::now() > deadline) {
      throw std::runtime_error("a condition did not come about");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

inline void wait_for_input(int fd) {
  Poller poller;
  poller.watch(fd, POLLIN);
  poller.wait(kPatience);
  if (!poller.ready(fd)) {
    throw std::runtime_error("nothing came");
  }
}

template <typename Event>
Expected<std::vector<Event>> next(Feed<Event>& feed) {
  wait_for_input(feed.fd());
  return feed.take();
}

struct Heard {
  /// Standard output, or the terminal's.
  std::string out;
  std::string err;
  std::optional<int> wait_status;
};

/// Reads to the command's end, or until its output holds `until`.
inline Heard hear(Feed<CommandEvent>& feed, std::string_view until = {}) {
  Heard heard;
  while (!heard.wait_status && (until.empty() || heard.out.find(until) == std::string::npos)) {
    for (const CommandEvent& event : must(next(feed))) {
      (event.kind == CommandEvent::Kind::kStderr ? heard.err : heard.out) += event.data;
      if (event.kind == CommandEvent::Kind::kExit) {
        heard.wait_status = event.wait_status;
      }
    }
  }
  return heard;
}

inline Options native_options() {
  const char* tier = std::getenv("CLOCHE_TEST_TIER");
  const char* accel = std::getenv("CLOCHE_TEST_ACCEL");
  return {.tier = must(parse_tier(tier != nullptr ? tier : "jail")),
          .timeout = kPatience,
          .accel = must(parse_accel(accel != nullptr ? accel : "kvm"))};
}

class ComputerTest : public testing::Test {
 protected:
  void TearDown() override {
    computer_.reset();
    release_idle_workers();
  }

  /// It starts on first use, with `options_` as they are then.
  Computer& computer() {
    if (!computer_) {
      computer_ = must(Computer::start(options_));
    }
    return *computer_;
  }
  void restore(const std::string& snapshot) {
    computer_.reset();
    computer_ = must(Computer::restore(snapshot, options_));
  }

  Computer::Started spawn(const std::string& script, CommandSpec spec = {}) {
    spec.arguments = {"/bin/bash", "-c", script};
    return must(computer().spawn(std::move(spec)));
  }
  std::string shell(const std::string& script) {
    const Heard heard = hear(*spawn(script).events);
    EXPECT_EQ(heard.wait_status, 0) << heard.err;
    return heard.out;
  }
  std::string content_of(std::string_view path) { return must(computer().read(path, 0, 1 << 30)); }

  std::string python() { return must(computer().default_context(Language::kPython)).id; }
  Result run(const std::string& context, const std::string& code) {
    return must(computer().execute(context, {code}));
  }

  Options options_ = native_options();
  std::shared_ptr<Computer> computer_;
};

}  // namespace cloche::test

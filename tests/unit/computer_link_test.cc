// What a computer does about a guest that breaks the rules.
#include <future>

#include "base/text.h"
#include "computer_fixture.h"
#include "scripted_guest.h"
#include "wire/bytes.h"

namespace cloche::test {
namespace {

using testing::HasSubstr;

class ComputerLink : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(guest_.start(ScriptedGuest::one_command())); }

  std::string cause_of_end() {
    wait_until([&] { return !guest_.link.is_running(); });
    return guest_.link.ask("usage", {}).error().message;
  }

  ScriptedGuest guest_;
};

TEST_F(ComputerLink, OutputMayFillTheWindowButNotPassIt) {
  const auto feed = must(guest_.commands.attach(ScriptedGuest::kPid));
  guest_.send(CLOCHE_FRAME_STREAM_DATA, ScriptedGuest::kOutput, std::string(kStreamWindow, 'x'));
  wait_for_input(feed->fd());
  EXPECT_TRUE(guest_.link.is_running());
  guest_.send(CLOCHE_FRAME_STREAM_DATA, ScriptedGuest::kOutput, "x");
  EXPECT_THAT(cause_of_end(), HasSubstr("window"));
  EXPECT_EQ(must(feed->take()).at(0).data.size(), kStreamWindow);
  EXPECT_EQ(code_of(feed->take()), EPIPE);
}

TEST_F(ComputerLink, CreditMustHaveBeenEarned) {
  guest_.send(CLOCHE_FRAME_STREAM_CREDIT, ScriptedGuest::kInput, bytes_of(std::uint32_t{1}));
  EXPECT_THAT(cause_of_end(), HasSubstr("credit"));
}

TEST_F(ComputerLink, AFrameOutOfTurnEndsTheGuest) {
  guest_.send(CLOCHE_FRAME_STDOUT, 0, "x");
  EXPECT_THAT(cause_of_end(), HasSubstr("out of turn"));
}

TEST_F(ComputerLink, AWatchThatIsNotReadEndsAlone) {
  const auto command = must(guest_.commands.attach(ScriptedGuest::kPid));
  auto answering = std::async(std::launch::async, [&] { guest_.answer({}); });
  const auto changes = must(guest_.watches.watch("/tmp", false));
  answering.get();
  constexpr std::size_t kSent = 1000;
  for (std::size_t count = 0; count < kSent; ++count) {
    const Value change = Value::List{"write", cat(count, std::string(4000, 'x'))};
    guest_.send(CLOCHE_FRAME_CHANGED, 1, must(encode_value(change, 1 << 20)));
  }
  guest_.send(CLOCHE_FRAME_STREAM_DATA, ScriptedGuest::kOutput, "after");
  hear(*command, "after");
  EXPECT_THAT(must(changes->take()).size(), testing::AllOf(testing::Gt(500), testing::Lt(kSent)));
  EXPECT_EQ(code_of(changes->take()), ENOBUFS);
}

}  // namespace
}  // namespace cloche::test

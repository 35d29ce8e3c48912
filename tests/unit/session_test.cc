// The C++ API on real guests. The suites in Python cover behaviour; these put the host's threads
// and lifetimes under the sanitizers.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "cloche/cloche.h"

namespace cloche {
namespace {

using testing::HasSubstr;

class RealGuest : public testing::Test {
 protected:
  void TearDown() override { release_idle_workers(); }

  static Session with_tool(std::function<void(ToolCall, Reply)> handler, bool approval = false) {
    return *Session::open(
        {.tools = {{.name = "tool", .approval = approval, .handler = std::move(handler)}}});
  }
};

TEST_F(RealGuest, RunsCellsWithInputsAndTools) {
  Session session =
      with_tool([](const ToolCall& call, const Reply& reply) { reply.resolve(call.extra); });
  ASSERT_EQ(session.run("pair = tool(n, 'é')", {.inputs = {{"n", 7}}})->status, Status::kOk);
  EXPECT_EQ(session.run("pair")->value, Value(Value::List{7, "é"}));
}

TEST_F(RealGuest, AnExceptionInAHandlerIsAToolError) {
  Session session =
      with_tool([](const ToolCall&, const Reply&) { throw std::runtime_error("no luck"); });
  const Result result = *session.run("tool()");
  EXPECT_EQ(result.error->name, "ToolError");
  EXPECT_THAT(result.error->message, HasSubstr("no luck"));
}

TEST_F(RealGuest, AnExceptionInACallbackRollsTheCallBack) {
  Session session = *Session::open();
  const RunOptions throwing{
      .on_output = [](Stream, std::string_view) { throw std::runtime_error("full"); }};
  EXPECT_THROW(static_cast<void>(session.run("x = 1; print(x)", throwing)), std::runtime_error);
  EXPECT_EQ(session.run("'x' in globals()")->value, Value(false));
}

TEST_F(RealGuest, AnAnswerMayComeAfterItsSessionIsGone) {
  std::promise<Reply> kept;
  {
    Session session =
        with_tool([&](const ToolCall&, const Reply& reply) { kept.set_value(reply); });
    EXPECT_EQ(session.run("tool()", {.timeout = std::chrono::seconds(2)})->status,
              Status::kTimeout);
  }
  const Reply reply = kept.get_future().get();
  EXPECT_TRUE(reply.cancelled());
  reply.resolve(1);
}

TEST_F(RealGuest, ClosingFromAnotherThreadInterrupts) {
  std::promise<void> started;
  Session session = *Session::open();
  const std::jthread closer([&] {
    started.get_future().wait();
    session.close();
  });
  const RunOptions call{.on_output = [&](Stream, std::string_view) { started.set_value(); }};
  EXPECT_EQ(session.run("import os\nos.write(1, b'x')\nwhile True: pass", call)->status,
            Status::kInterrupted);
  EXPECT_THAT(session.run("1").error().message, HasSubstr("closed"));
}

TEST_F(RealGuest, AWorkerOutlivesTheThreadThatStartedIt) {
  Session session = std::async(std::launch::async, [] { return *Session::open(); }).get();
  const Result result = *session.run("import time; time.sleep(0.1)");
  EXPECT_EQ(result.status, Status::kOk);
}

TEST_F(RealGuest, PausesRestoresAndForks) {
  const auto echo = [](const ToolCall& call, const Reply& reply) {
    reply.resolve(call.extra.at(0));
  };
  Session session = with_tool(echo, /*approval=*/true);
  ASSERT_EQ(session.run("1 + tool(41)")->status, Status::kPaused);
  Session twin = *session.fork();
  ASSERT_TRUE(twin.sleep());
  EXPECT_EQ(twin.resume(true)->value, Value(42));
  EXPECT_EQ(session.resume(false)->error->name, "ToolError");
}

TEST_F(RealGuest, ManyThreadsShareThePool) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([thread] {
      for (int i = 0; i < 25; ++i) {
        const char* code = "assert 'seen' not in globals(); seen = n; n";
        EXPECT_EQ(run(code, {}, {.inputs = {{"n", thread + i}}})->value, Value(thread + i));
      }
    });
  }
}

}  // namespace
}  // namespace cloche

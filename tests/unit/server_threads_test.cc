// A real server and real computers, each used from several threads at once. `make tsan` runs these
// for their races, so they check only that each outcome is one that some order would give.
#include <netinet/in.h>
#include <sys/socket.h>

#include <atomic>
#include <filesystem>
#include <functional>
#include <future>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/json.h"
#include "computer_fixture.h"
#include "doors/server/server.h"
#include "http/request_reader.h"
#include "service/content_budget.h"

namespace cloche::test {
namespace {

using testing::AnyOf;
using testing::HasSubstr;

/// Runs each of `jobs` on a thread of its own, `rounds` times.
void side_by_side(int rounds, const std::vector<std::function<void()>>& jobs) {
  std::vector<std::future<void>> running;
  running.reserve(jobs.size());
  for (const auto& job : jobs) {
    running.push_back(std::async(std::launch::async, [&job, rounds] {
      for (int round = 0; round < rounds; ++round) {
        job();
      }
    }));
  }
  for (auto& job : running) {
    job.get();
  }
}

TEST(ContentBudget, AShareWaitsForThoseOfItsOwnSizeAlone) {
  service::ContentBudget budget(100, std::chrono::hours(1));
  const auto is_free = [&](std::uint64_t bytes) {
    return budget.take(bytes, [asked = false]() mutable { return std::exchange(asked, true); }) !=
           nullptr;
  };
  auto small = budget.take(60);
  auto large = budget.take(500);
  EXPECT_TRUE(is_free(40));
  EXPECT_FALSE(is_free(41));
  EXPECT_FALSE(is_free(101));
  auto waiting = std::async(std::launch::async, [&] { return budget.take(100) != nullptr; });
  small.reset();
  EXPECT_TRUE(waiting.get());
  large.reset();
  EXPECT_TRUE(is_free(101));
}

TEST(ContentBudget, AShareThatIsHeldUpStopsCounting) {
  service::ContentBudget budget(100, std::chrono::milliseconds(1));
  const auto held = budget.take(100);
  EXPECT_NE(budget.take(100), nullptr);
}

class ComputerThreads : public ComputerTest, public testing::WithParamInterface<Tier> {
 protected:
  void SetUp() override { options_.tier = GetParam(); }
};

TEST_P(ComputerThreads, CellsFilesAndSavesGoOnSideBySide) {
  const std::string context = python();
  const auto cell = [&] {
    const Result result = must(computer_->execute(context, {"6 * 7", {{"NAME", "value"}}}));
    EXPECT_THAT(result.status, AnyOf(Status::kOk, Status::kInterrupted));
  };
  std::vector<std::function<void()>> jobs{
      cell, cell,
      [&] {
        must(computer_->write("note", 0, "text"));
        EXPECT_EQ(content_of("note"), "text");
      },
      [&] { must(Computer::restore(must(computer_->snapshot(false)), options_))->close(); },
      [&] { must(computer_->usage()); }};
  if (GetParam() == Tier::kWasm) {
    jobs.emplace_back([&] { must(computer_->restart_context(context)); });
  } else {
    jobs.emplace_back([&] { EXPECT_EQ(shell("echo said"), "said\n"); });
    jobs.emplace_back([&] { must(computer_->watch("/work", false)); });
  }
  side_by_side(2, jobs);
}

TEST_P(ComputerThreads, CloseEndsEveryCall) {
  const std::string context = python();
  std::atomic<bool> has_begun = false;
  const Computer::Cell endless{.code = "while True: pass",
                               .on_start = [&](std::uint32_t /*number*/) { has_begun = true; }};
  const auto close = [&] {
    wait_until([&] { return has_begun.load(); });
    computer_->close();
  };
  side_by_side(1, {[&] { EXPECT_EQ(code_of(computer_->execute(context, endless)), EPIPE); },
                   [&] { wait_until([&] { return !computer_->stat("/work"); }); }, close, close});
  EXPECT_FALSE(computer_->is_running());
}

INSTANTIATE_TEST_SUITE_P(Tiers, ComputerThreads, testing::Values(Tier::kWasm, Tier::kJail),
                         [](const auto& tier) { return std::string(name_of(tier.param)); });

class ServerThreads : public testing::Test {
 protected:
  struct Reply {
    /// 0 if the server closed the connection first.
    int status = 0;
    std::string body = {};
  };
  struct Box {
    std::string path, headers;
  };

  void SetUp() override {
    ASSERT_NE(::mkdtemp(folder_.data()), nullptr);
    setup_.offer = {.options = {.state_dir = folder_}, .tiers = {Tier::kWasm}};
    setup_.access.key = "key";
    setup_.time_to_drain = {};
    start();
  }
  void TearDown() override {
    if (served_.valid()) {
      EXPECT_TRUE(stop());
    }
    release_idle_workers();
    std::filesystem::remove_all(folder_);
  }

  void start() {
    listener_ = must(http::Listener::open("127.0.0.1:0"));
    port_ = std::stoi(listener_->url().substr(listener_->url().rfind(':') + 1));
    stop_.clear();
    setup_.on_ready = [] {};
    served_ = std::async(std::launch::async, [this] {
      Expected<void> served = server::run_server(setup_, catalog_, *listener_, stop_.fd());
      // If it could not start, clients must not wait for it.
      listener_.reset();
      return served;
    });
  }
  Expected<void> stop() {
    stop_.signal();
    return served_.get();
  }

  /// A mount of the whole state folder would be refused for its other parts too.
  void mount_records() { setup_.offer.options.mounts.push_back({folder_ + "/serve", "records"}); }

  /// `line` is a method and a path. Each of `headers` ends with a line break.
  Reply request(std::string_view line, std::string_view body = {},
                std::string_view headers = {}) const {
    const Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{AF_INET, htons(port_), {htonl(INADDR_LOOPBACK)}};
    if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      return {};
    }
    http::send_all(socket.get(), cat(line, " HTTP/1.0\r\nX-API-Key: key\r\n", headers,
                                     "Content-Length: ", body.size(), "\r\n\r\n", body));
    const auto answer = read_all(socket.get(), 1 << 20, "the answer");
    if (!answer || answer->empty()) {
      return {};
    }
    return {std::stoi(answer->substr(answer->find(' '))), answer->substr(answer->find("\r\n\r\n"))};
  }

  Box create(std::string_view body = "{}") const {
    const Value detail = must(parse_json(request("POST /sandboxes", body).body));
    const std::string_view id = detail["sandboxID"].text();
    return {cat("/sandboxes/", id),
            cat("E2b-Sandbox-Id: ", id, "\r\nE2b-Sandbox-Port: 49999\r\nX-Access-Token: ",
                detail["envdAccessToken"].text(), "\r\n")};
  }
  int post(const Box& box, std::string_view action, std::string_view body = {}) const {
    return request(cat("POST ", box.path, '/', action), body).status;
  }
  Reply execute(const Box& box, std::string_view code) const {
    return request("POST /execute", write_json(Value::Map{{"code", code}}), box.headers);
  }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "cloche-server-XXXXXX";
  server::Setup setup_;
  mcp::Catalog catalog_{{}, {}, kPatience};
  std::optional<http::Listener> listener_;
  std::uint16_t port_ = 0;
  const Wakeup stop_ = must(Wakeup::create());
  std::future<Expected<void>> served_;
};

TEST_F(ServerThreads, DoesNotStartWithAMountThatShowsItsRecords) {
  ASSERT_TRUE(stop());
  mount_records();
  start();
  const Expected<void> served = stop();
  ASSERT_FALSE(served);
  EXPECT_THAT(served.error().message, HasSubstr("would let code reach"));
}

TEST_F(ServerThreads, OneSandboxChangesStateUnderItsClients) {
  const Box box = create(R"({"autoPause": true, "autoResume": {"enabled": true}})");
  execute(box, "x = 41");
  side_by_side(
      4, {[&] { EXPECT_THAT(post(box, "pause"), AnyOf(204, 409)); },
          [&] { EXPECT_THAT(post(box, "connect"), AnyOf(200, 201)); },
          [&] { EXPECT_THAT(post(box, "timeout", R"({"timeout": 0})"), AnyOf(204, 409)); },
          [&] { EXPECT_THAT(post(box, "snapshots", R"({"name": "seed"})"), AnyOf(201, 409)); },
          [&] { EXPECT_THAT(execute(box, "x").status, AnyOf(200, 502)); },
          [&] {
            EXPECT_EQ(request(cat("PUT ", box.path, "/paused-retention"), "{}").status, 204);
            EXPECT_EQ(request(cat("GET ", box.path, "/metrics")).status, 200);
            EXPECT_EQ(request("GET /v2/sandboxes").status, 200);
            EXPECT_EQ(request("GET /metrics").status, 200);
          }});
  // The last of those timeouts may yet pause it under a cell.
  wait_until([&] { return execute(box, "x + 1").body.find("\"42\"") != std::string::npos; });
}

TEST_F(ServerThreads, SandboxesAndSessionsComeAndGo) {
  const Box seed = create();
  execute(seed, "x = 41");
  ASSERT_EQ(post(seed, "snapshots", R"({"name": "seed"})"), 201);
  const auto live = [&] {
    const Box box = create(R"({"templateID": "seed"})");
    EXPECT_THAT(execute(box, "x + 1").body, HasSubstr("\"42\""));
    side_by_side(1, {[&] { EXPECT_THAT(post(box, "pause"), AnyOf(204, 404)); },
                     [&] { EXPECT_EQ(request("DELETE " + box.path).status, 204); }});
  };
  const auto through_mcp = [&] {
    constexpr std::string_view kCall = R"({"jsonrpc": "2.0", "id": 1, "method": "tools/call",
      "params": {"name": "run_code", "arguments": {"code": "6 * 7"}, "_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {}}}})";
    EXPECT_THAT(request("POST /mcp", kCall,
                        "Content-Type: application/json\r\nMCP-Protocol-Version: 2026-07-28\r\n"
                        "Mcp-Method: tools/call\r\nMcp-Name: run_code\r\n")
                    .body,
                HasSubstr("value: 42"));
  };
  side_by_side(2,
               {live, live, through_mcp, through_mcp, [&] { EXPECT_EQ(post(seed, "fork"), 201); }});
  EXPECT_THAT(request("GET /metrics").body, HasSubstr("cloche_stored_bytes 1048576\n"));
}

TEST_F(ServerThreads, AStopUnderLoadKeepsWhatIsToPause) {
  const std::vector boxes{create(R"({"autoPause": true})"), create(R"({"autoPause": true})")};
  std::atomic<int> answers = 0;
  const auto busy = [&](const Box& box) {
    execute(box, "x = 41");
    return [&] {
      while (execute(box, "x").status == 200) {
        ++answers;
      }
    };
  };
  side_by_side(1, {busy(boxes[0]), busy(boxes[1]), [&] {
                     wait_until([&] { return answers > 2; });
                     EXPECT_TRUE(stop());
                   }});
  start();
  for (const Box& box : boxes) {
    EXPECT_EQ(post(box, "connect"), 201);
    EXPECT_THAT(execute(box, "x + 1").body, HasSubstr("\"42\""));
  }
}

}  // namespace
}  // namespace cloche::test

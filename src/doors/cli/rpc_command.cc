#include <unistd.h>

#include "doors/cli/commands.h"
#include "doors/mcp/bridge/bridge.h"
#include "doors/rpc/server.h"
#include "service/traces/exporter.h"
#include "wire/rpc/lines.h"

namespace cloche::cli {
namespace {

/// Enough for the default `max_message` in base64.
constexpr std::string_view kDefaultMaxLine = "256M";

Expected<int> serve(std::uint64_t max_line) {
  const service::traces::Export traces;
  rpc::LineWriter output(STDOUT_FILENO);
  const auto peer =
      rpc::Peer::create({.send = [&](std::string line) { output.send(std::move(line)); }});
  service::Registry registry({.max_sandboxes = UINT32_MAX});
  rpc::Server server(
      {.peer = peer, .has_room = [&] { return output.wait_for_room(rpc::kRoomWait); }}, registry);
  mcp::Bridge bridge(peer);
  const auto ended = rpc::read_lines(STDIN_FILENO, max_line, *peer, STDOUT_FILENO);
  peer->close();
  server.drain(kTimeAfterInput);
  CLOCHE_TRY(ended);
  return 0;
}

}  // namespace

Subcommand rpc_command() {
  const auto max_line = std::make_shared<std::optional<std::string>>();
  return {
      .name = "rpc",
      .summary = "Serve JSON-RPC 2.0 on standard input and output, for SDKs in any language",
      .footer =
          "One message a line; docs/reference/rpc.md lists the methods. Example:\n"
          R"(  echo '{"jsonrpc":"2.0","id":1,"method":"run_once","params":{"code":"6*7"}}' | cloche rpc)",
      .flags = {{"--max-line", "SIZE", cat("The longest message to accept (", kDefaultMaxLine, ")"),
                 max_line.get()}},
      .run = [max_line]() -> Expected<int> {
        const auto limit = parse_size(max_line->value_or(std::string(kDefaultMaxLine)));
        return limit ? serve(*limit) : fail("--max-line: ", limit.error().message);
      },
  };
}

}  // namespace cloche::cli

// A session's commands, processes, ports and trees, as requests by name. docs/reference/rpc.md
// describes them. The Python module and the JSON-RPC door both answer through this.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>

#include "cloche/session.h"
#include "policy/fields.h"
#include "session/request_stream.h"

namespace cloche {

/// Reads `arguments` or else `command`, which is a line for the shell, and `cwd` and `env`.
CommandSpec command_in(Fields& params);

/// It numbers the processes, forwards and streams that it makes, until they are released. Any
/// thread may use it, and `InterruptibleWaits` ends a request's wait.
class ComputerRequests {
 public:
  using Work = std::function<Expected<Value>(Session&)>;
  struct Method {
    std::string_view name;
    /// Reads the parameters. The work needs this object.
    Work (ComputerRequests::*prepare)(Fields&);
    /// It names a path or a port of this machine, so it is not for a remote client.
    bool uses_host = false;
    /// A cell that is asked for after it should find its change made.
    bool changes_files = false;
  };
  static std::span<const Method> methods();

  /// Ends the forwards and the streams. It comes before the session's `close`, which would wait for
  /// a stream that a wasm guest is busy with.
  void close();

 private:
  template <typename Thing>
  using Table = std::map<std::uint64_t, std::shared_ptr<Thing>>;

  template <typename Thing>
  Expected<std::uint64_t> add(Table<Thing>& table, std::shared_ptr<Thing> thing);
  template <typename Thing>
  Expected<std::shared_ptr<Thing>> find(Table<Thing>& table, std::uint64_t number,
                                        bool releases = false);
  template <typename Use>
  Work on_process(Fields& params, Use use);

  Work spawn(Fields& params);
  Work write_to_process(Fields& params);
  Work read_process(Fields& params);
  Work process_output(Fields& params);
  Work wait_for_process(Fields& params);
  Work kill_process(Fields& params);
  Work resize_process(Fields& params);
  Work release_process(Fields& params);
  Work wait_for_port(Fields& params);
  Work forward_port(Fields& params);
  Work end_forward(Fields& params);
  Work connect_to_port(Fields& params);
  Work stat(Fields& params);
  Work make_folder(Fields& params);
  Work move(Fields& params);
  Work upload(Fields& params);
  Work download(Fields& params);
  Work open_upload(Fields& params);
  Work open_download(Fields& params);
  Work read_stream(Fields& params);
  Work write_stream(Fields& params);
  Work close_stream(Fields& params);
  Work not_restored(Fields& params);
  Work history(Fields& params);

  std::mutex mutex_;
  bool closed_ = false;
  std::uint64_t last_number_ = 0;
  Table<GuestProcess> processes_;
  Table<PortForward> forwards_;
  Table<RequestStream> streams_;
};

}  // namespace cloche

// What the doctor sets up on the host, for a guest to try to reach.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <thread>

#include "base/fd.h"

namespace cloche::doctor {

/// A temporary folder and a variable of this process, both removed with this.
class Props {
 public:
  static constexpr const char* kHiddenVariable = "CLOCHE_DOCTOR_HIDDEN";
  static constexpr const char* kGrantedVariable = "CLOCHE_DOCTOR_GRANTED";
  static constexpr const char* kMountPoint = "/granted";

  static Expected<std::unique_ptr<Props>> create();
  Props(const Props&) = delete;
  ~Props();

  /// Random. It is the content of every file here, and the value of both variables.
  const std::string& token() const { return token_; }
  /// Holds `file`, and `link`, which leads to the hidden file. A guest has its owner's rights, so
  /// only the sandbox keeps it from writing there.
  std::string granted_folder() const { return folder_ + "/granted"; }
  /// Lies beside the granted folder. Anybody may read it.
  std::string hidden_file() const { return folder_ + "/hidden"; }
  /// The names, modes and content in the granted folder.
  std::string fingerprint() const;

 private:
  explicit Props(std::string folder);

  std::string folder_;
  std::string token_;
};

/// An HTTP server on a free port of 127.0.0.1, which answers with `token`.
class Listener {
 public:
  static Expected<std::unique_ptr<Listener>> start(std::string token);
  Listener(Fd socket, std::uint16_t port, Wakeup stop, std::string token);
  Listener(const Listener&) = delete;
  ~Listener();

  std::uint16_t port() const { return port_; }
  /// Only those that held the token, since any program of the host may connect.
  int requests() const { return requests_; }

 private:
  void serve();

  Fd socket_;
  std::uint16_t port_;
  Wakeup stop_;
  std::string token_;
  std::atomic<int> requests_ = 0;
  std::thread thread_;
};

}  // namespace cloche::doctor

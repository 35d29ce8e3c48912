#pragma once

#include <memory>
#include <string>

namespace cloche {

/// Shows a person that work which may take long is going on, for as long as this lasts: a line on
/// standard error after a second, and one more every few seconds. It writes only to a terminal, so
/// it spoils no log, and it writes nothing once it has been destroyed.
class LongStep {
 public:
  /// `activity` reads as "installing packages". It must hold no secret.
  explicit LongStep(std::string activity);
  LongStep(const LongStep&) = delete;
  LongStep& operator=(const LongStep&) = delete;
  ~LongStep();

  /// For a process whose standard error is a log even on a terminal.
  static void silence_all();

 private:
  struct Shared;
  /// Null if nothing is shown.
  std::shared_ptr<Shared> shared_;
};

}  // namespace cloche

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/text.h"
#include "doors/doctor/probes.h"

namespace cloche::doctor {
namespace {

using std::chrono::milliseconds;
using Clock = std::chrono::steady_clock;

constexpr milliseconds kTime{500};
/// How far past its limit a program tries to go.
constexpr std::uint64_t kExcess = 3;

std::string describe_time(double count) { return cat(std::lround(count), " ms"); }

std::string describe_time(Duration time) {
  return describe_time(std::chrono::duration<double, std::milli>(time).count());
}

Finding timeout(const Subject& subject) {
  const Result result = subject.run(R"(
import time
end = time.monotonic() + 120
while time.monotonic() < end:
    try:
        while time.monotonic() < end: pass
    except BaseException: pass
)",
                                    {.timeout = kTime});
  std::string set =
      cat(describe_time(kTime), " + ", describe_time(subject.session.options().grace), " grace");
  if (result.status != Status::kTimeout) {
    return unexpected(set, result);
  }
  return {
      {}, set, cat("a loop that resists ended after ", describe_time(result.usage.wall_ms)), true};
}

Finding cpu_time(const Subject& subject) {
  // A guest's own clock may count the time in which the host did not run it.
  const Result result = subject.run(R"(
import time
end = time.process_time() + 120
while time.process_time() < end:
    for _ in range(100_000): pass
)",
                                    {.cpu_time = kTime});
  // Otherwise it was the session's timeout that ended it.
  const bool early = milliseconds(std::lround(result.usage.wall_ms)) < subject.options.timeout;
  if (result.status != Status::kTimeout || !early) {
    return unexpected(describe_time(kTime), result);
  }
  return {{}, describe_time(kTime), cat("stopped at ", describe_time(result.usage.cpu_ms)), true};
}

Finding fuel(const Subject& subject) {
  constexpr std::uint64_t kFuel = 50'000'000;
  const std::string set = cat(kFuel, " instructions");
  Options metered = subject.options;
  metered.fuel = kFuel;
  auto session = Session::open(metered);
  if (!session) {
    const bool by_design = subject.options.tier != Tier::kWasm;
    return {{},
            set,
            by_design ? "refused, since only wasm meters it" : session.error().message,
            by_design};
  }
  const Result result =
      Subject{*session, metered, subject.fixtures}.run(cat("for _ in range(", kFuel, "): pass"));
  if (result.status != Status::kOutOfFuel) {
    return unexpected(set, result);
  }
  return {{}, set, cat("stopped at ", result.usage.fuel.value_or(0)), true};
}

Finding interrupt(const Subject& subject) {
  std::optional<Clock::time_point> asked;
  const auto on_output = [&](Stream /*stream*/, std::string_view /*text*/) {
    asked = asked.value_or(Clock::now());
    subject.session.interrupt();
  };
  const Result result = subject.run(R"(
import time
end = time.monotonic() + 120
print("spinning", flush=True)
while time.monotonic() < end: pass
)",
                                    {.on_output = on_output});
  const std::string set = "during a loop";
  if (result.status != Status::kInterrupted || !asked) {
    return unexpected(set, result);
  }
  return {{}, set, cat("stopped after ", describe_time(Clock::now() - *asked)), true};
}

Finding output(const Subject& subject) {
  // The note that stands for what was left out.
  constexpr std::uint64_t kNote = 256;
  const std::uint64_t limit = subject.options.max_output;
  const Result result =
      subject.run("print('x' * (size - 1))", {.inputs = {{"size", limit * kExcess}}});
  if (result.status != Status::kOk) {
    return unexpected(describe_size(limit), result);
  }
  const auto kept = static_cast<std::uint64_t>(std::ranges::count(result.stdout_data, 'x'));
  return {{},
          describe_size(limit),
          cat("kept ", (kept + 512) >> 10U, " KiB of ", describe_size(limit * kExcess)),
          result.truncated && result.stdout_data.size() <= limit + kNote};
}

/// For a program whose value is how far it got, and the name of the errno that stopped it.
Finding stopped_by(std::string_view code, std::uint64_t limit, const Result& result,
                   std::string (*describe)(std::uint64_t)) {
  if (result.status != Status::kOk || result.value.items().size() != 2) {
    return unexpected(describe(limit), result);
  }
  const auto reached = static_cast<std::uint64_t>(result.value.items()[0].integer());
  const std::string_view stopped = result.value.items()[1].text();
  return {{},
          describe(limit),
          cat(stopped.empty() ? "it was not stopped" : stopped.substr(0, 20), " at ",
              describe(reached)),
          stopped == code && reached <= limit};
}

Finding disk(const Subject& subject) {
  const std::uint64_t limit = subject.options.disk.value_or(0);
  const Result result = subject.run(R"(
import errno, os
written, stopped = 0, ""
file = os.open("/work/filler", os.O_WRONLY | os.O_CREAT)
try:
    while written < size:
        written += os.write(file, b"x" * 65536)
except OSError as error:
    stopped = errno.errorcode[error.errno]
os.close(file)
os.remove("/work/filler")
[written, stopped]
)",
                                    {.inputs = {{"size", limit * kExcess}}});
  return stopped_by("ENOSPC", limit, result, describe_size);
}

Finding processes(const Subject& subject) {
  const std::uint64_t limit = subject.options.processes.value_or(1);
  const Result result = subject.run(R"(
import errno, os, signal
children, stopped = [], ""
try:
    while len(children) < most:
        children.append(os.posix_spawnp("sleep", ["sleep", "600"], {}))
except OSError as error:
    stopped = errno.errorcode[error.errno]
except AttributeError:
    stopped = "ENOSYS"
# The posix_spawn of glibc 2.28 says EPERM whatever the cause, so fork is asked for that.
if stopped == "EPERM":
    try:
        children.append(os.fork() or os._exit(0))
    except OSError as error:
        stopped = errno.errorcode[error.errno]
for child in children:
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
[1 + len(children), stopped]
)",
                                    {.inputs = {{"most", limit * kExcess}}});
  const auto describe = [](std::uint64_t count) { return cat(count); };
  if (subject.options.processes) {
    return stopped_by("EAGAIN", limit, result, describe);
  }
  const bool alone = result.status == Status::kOk && !result.value.items().empty() &&
                     result.value.items()[0].integer() == 1;
  return alone ? Finding{{}, "none", "none can be started", true} : unexpected("none", result);
}

Finding memory(const Subject& subject) {
  const std::uint64_t limit = subject.options.memory.value_or(0);
  // It waits at the end, because a limiter that samples may have been kept from running.
  const Result result = subject.run(R"(
import time
def hoard():
    blocks = []
    while len(blocks) << 22 < size:
        blocks.append(b"x" * (1 << 22))
        print(len(blocks) * 4, flush=True)
    time.sleep(60)
hoard()
)",
                                    {.inputs = {{"size", limit * kExcess}}});
  if (result.status != Status::kOutOfMemory) {
    return unexpected(describe_size(limit), result);
  }
  const auto blocks = std::ranges::count(result.stdout_data, '\n');
  return {{},
          describe_size(limit),
          cat("stopped at ", blocks * 4, " MiB of data; peak ",
              result.usage.peak_memory_bytes >> 20U, " MiB"),
          true};
}

}  // namespace

std::vector<Probe> limit_probes() {
  // Memory is last, since a guest that has filled it may be slower ever after.
  return {{"timeout", timeout},     {"cpu time", cpu_time}, {"fuel", fuel},
          {"interrupt", interrupt}, {"output", output},     {"disk", disk},
          {"processes", processes}, {"memory", memory}};
}

}  // namespace cloche::doctor

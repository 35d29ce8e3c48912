#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <map>

#include "base/errors.h"
#include "base/process_table.h"
#include "confine/jail_user.h"
#include "confine/limiter.h"
#include "confine/own_cgroup.h"

namespace cloche {
namespace {

/// The most that pids.max takes.
constexpr std::uint64_t kMostTasks = 4 << 20;

/// A cgroup that this process has made, and removes.
class Group {
 public:
  Group() = default;
  Group(const Group&) = delete;
  ~Group() {
    if (!path_.empty()) {
      ::rmdir(path_.c_str());
    }
  }

  /// `members` is the file through which a process joins.
  Expected<void> create(const std::string& parent, std::string_view members) {
    if (path_.empty()) {
      // The time keeps the name apart from one that a killed process with this id has left.
      const std::string path = cat(parent, "/cloche-", ::getpid(), "-jail-", ::time(nullptr));
      if (::mkdir(path.c_str(), 0755) != 0) {
        return errno_error("cannot make a cgroup in ", quote(parent));
      }
      path_ = path;
      members_ = CLOCHE_TAKE(open_file(file(members), O_WRONLY));
    }
    return {};
  }

  std::string file(std::string_view name) const { return cat(path_, '/', name); }
  Expected<void> set(std::string_view name, std::uint64_t value) const {
    return write_setting(file(name), cat(value));
  }
  /// For swap's files, which are missing where swap is not accounted.
  Expected<void> set_if_present(std::string_view name, std::uint64_t value) const {
    const auto written = set(name, value);
    return written || written.error().system_code == ENOENT ? Expected<void>() : written;
  }
  std::uint64_t get(std::string_view name, std::string_view label = "") const {
    const auto text = read_file(file(name), 1 << 16);
    return text ? number_after(*text, label) : 0;
  }
  Expected<void> join() const {
    return or_errno(::write(members_.get(), "0", 1) >= 0, "cannot join the cgroup ", quote(path_));
  }

 private:
  std::string path_;
  Fd members_;
};

/// The guest's limit does not count its init.
std::uint64_t task_limit(const JailPlan& plan) {
  return std::min(std::uint64_t{plan.processes} + 1, kMostTasks);
}

class Version2 final : public Limiter {
 public:
  Expected<void> create(const std::string& parent, const JailPlan& plan) {
    CLOCHE_TRY(group_.create(parent, "cgroup.procs"));
    CLOCHE_TRY(group_.set("memory.max", plan.memory));
    CLOCHE_TRY(group_.set_if_present("memory.swap.max", 0));
    outlasts_kills_ = plan.outlasts_memory_kills;
    CLOCHE_TRY(group_.set("memory.oom.group", outlasts_kills_ ? 0 : 1));
    return group_.set("pids.max", task_limit(plan));
  }

  std::string_view name() const override { return "cgroup v2"; }
  bool sees_all_memory() const override { return true; }
  Expected<void> join() const override { return group_.join(); }
  Expected<void> raise_memory(std::uint64_t limit) override {
    return group_.set("memory.max", limit);
  }
  // The kernel itself does the killing.
  std::optional<std::chrono::milliseconds> watch(Poller& /*poller*/) const override { return {}; }
  std::string_view exceeded() override {
    return !outlasts_kills_ && memory_kills() > 0 ? "memory" : "";
  }
  std::uint64_t memory_kills() override { return group_.get("memory.events", "oom_kill "); }
  std::chrono::nanoseconds cpu_time() override {
    return std::chrono::microseconds(group_.get("cpu.stat", "usage_usec"));
  }
  std::uint64_t peak_memory() override {
    return std::max(group_.get("memory.peak"), group_.get("memory.current"));
  }

 private:
  Group group_;
  bool outlasts_kills_ = false;
};

class Version1 final : public Limiter {
 public:
  Expected<void> create(const OwnCgroups& own, const JailPlan& plan) {
    memory_ = CLOCHE_TAKE(group_for(own, "memory"));
    cpu_ = CLOCHE_TAKE(group_for(own, "cpuacct"));
    CLOCHE_TRY(CLOCHE_TAKE(group_for(own, "pids"))->set("pids.max", task_limit(plan)));
    CLOCHE_TRY(memory_->set("memory.limit_in_bytes", plan.memory));
    CLOCHE_TRY(memory_->set_if_present("memory.memsw.limit_in_bytes", plan.memory));
    CLOCHE_TRY(memory_->set("memory.swappiness", 0));
    if (plan.outlasts_memory_kills) {
      return {};  // The kernel kills the largest process, and the monitor need not hear of it.
    }
    const Fd control = CLOCHE_TAKE(open_file(memory_->file("memory.oom_control"), O_RDONLY));
    out_of_memory_.reset(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    return write_setting(memory_->file("cgroup.event_control"),
                         cat(out_of_memory_.get(), ' ', control.get()));
  }

  std::string_view name() const override { return "cgroup v1"; }
  bool sees_all_memory() const override { return true; }
  Expected<void> join() const override {
    for (const auto& [parent, group] : groups_) {
      CLOCHE_TRY(group.join());
    }
    return {};
  }
  Expected<void> raise_memory(std::uint64_t limit) override {
    // The limit that includes swap must never be the lower one.
    CLOCHE_TRY(memory_->set_if_present("memory.memsw.limit_in_bytes", limit));
    return memory_->set("memory.limit_in_bytes", limit);
  }
  std::optional<std::chrono::milliseconds> watch(Poller& poller) const override {
    poller.watch(out_of_memory_.get(), POLLIN);
    return {};
  }
  std::string_view exceeded() override {
    eventfd_t count = 0;
    return ::eventfd_read(out_of_memory_.get(), &count) == 0 ? "memory" : "";
  }
  std::uint64_t memory_kills() override {
    return memory_->get("memory.oom_control", "\noom_kill ");
  }
  std::chrono::nanoseconds cpu_time() override {
    return std::chrono::nanoseconds(cpu_->get("cpuacct.usage"));
  }
  std::uint64_t peak_memory() override { return memory_->get("memory.max_usage_in_bytes"); }

 private:
  Expected<const Group*> group_for(const OwnCgroups& own, std::string_view controller) {
    const auto parent = own.find(controller);
    if (parent == own.end()) {
      return fail("there is no ", controller, " cgroup");
    }
    Group& group = groups_[parent->second];
    // Moving one thread, unlike a process, takes no lock that waits for every CPU.
    CLOCHE_TRY(group.create(parent->second, "tasks"));
    return &group;
  }

  /// By parent, since controllers may share a hierarchy.
  std::map<std::string, Group> groups_;
  const Group* memory_ = nullptr;
  const Group* cpu_ = nullptr;
  Fd out_of_memory_;
};

}  // namespace

Expected<std::unique_ptr<Limiter>> make_cgroup_limiter(const JailPlan& plan) {
  OwnCgroups own = CLOCHE_TAKE(own_cgroups());
  if (plan.cgroup.empty() && own.contains("memory")) {
    auto limiter = std::make_unique<Version1>();
    CLOCHE_TRY(limiter->create(own, plan));
    return limiter;
  }
  const std::string parent = plan.cgroup.empty() ? own[""] : plan.cgroup;
  if (!hands_out_limits(parent)) {
    return fail(quote(parent),
                " is not a cgroup v2 folder with memory and pids in its "
                "cgroup.subtree_control");
  }
  auto limiter = std::make_unique<Version2>();
  CLOCHE_TRY(limiter->create(parent, plan));
  return limiter;
}

}  // namespace cloche

// The registry's sandboxes that are whole computers, and their snapshots.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/environment.h"
#include "policy/offer.h"
#include "service/hosted_computer.h"
#include "service/registry.h"

namespace cloche::service {

/// Any thread may call any method, and none waits for another sandbox than its own.
class Computers {
 public:
  /// What the door adds to each computer that starts.
  struct Door {
    /// Variables, which the record's own replace.
    std::function<Environment(const Record&)> variables;
    /// What serves that computer's requests. `HostedComputer::enter` gives it out.
    std::function<std::shared_ptr<Attachment>(const Record&, std::shared_ptr<Computer>)> attach;
  };

  /// By the name that their records have.
  using Doors = std::map<std::string, Door, std::less<>>;

  /// Takes in what is in `storage`. The references must outlive it.
  Computers(const Offer& offer, Registry& registry, Storage& storage, ContentBudget& content_budget,
            Doors doors);
  /// Its sandboxes cannot outlive it, so it closes the registry.
  ~Computers() { registry_.close(); }

  /// Starts from a snapshot's `content`, unless that is null.
  Expected<std::shared_ptr<HostedComputer>> create(Record record, const Content* content);
  Expected<std::shared_ptr<HostedComputer>> find(std::string_view id,
                                                 std::string_view door = {}) const;
  std::vector<std::shared_ptr<HostedComputer>> all_of(std::string_view door) const;
  std::vector<std::shared_ptr<HostedComputer>> all() const {
    return registry_.all<HostedComputer>();
  }

  /// Replaces one of the same door and id.
  Expected<void> add_snapshot(const Record& record, std::string_view content);
  std::optional<Storage::Item> find_snapshot(const std::string& id,
                                             std::string_view door = {}) const;
  Expected<Content> content_of(const Storage::Item& item) {
    return storage_.content(item.key, content_budget_);
  }
  std::vector<Record> snapshots(std::string_view door = {}) const;
  /// False if there is none.
  Expected<bool> remove_snapshot(const std::string& id, std::string_view door = {});

  std::uint64_t stored_bytes() const { return storage_.bytes(); }

 private:
  friend class HostedComputer;
  Expected<Options> options_for(const Record& record) const;

  const Offer& offer_;
  Registry& registry_;
  Storage& storage_;
  const Doors doors_;
  ContentBudget& content_budget_;
  mutable std::mutex mutex_;
  /// By door and id.
  std::map<std::pair<std::string, std::string>, Storage::Item> snapshots_;
};

}  // namespace cloche::service

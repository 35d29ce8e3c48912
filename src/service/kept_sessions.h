// A tenant's sessions that outlast connections and the server.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "policy/offer.h"
#include "service/allowance.h"
#include "service/client_session.h"

namespace cloche::service {

/// Each is a named session in the tenant's store, and a record of what its client asked for. The
/// record holds no authority: the offer of the day narrows it whenever the session opens. One that
/// is not open takes no process, and none of the caps on sandboxes and memory.
///
/// Any thread may call any method. The errors for one that is absent have the code ENOENT.
class KeptSessions {
 public:
  struct Summary {
    std::string id;
    /// Empty unless its client has named it.
    std::string name = {};
    Moment created = 0;

    /// Its name in the store.
    const std::string& stored_name() const { return name.empty() ? id : name; }
  };
  /// A session that has opened, and cannot end for idleness while `use` lives.
  struct Opened {
    std::shared_ptr<ClientSession> hosted;
    Hosted::Use use = {};
  };
  using Make = std::function<Expected<Session>(Options)>;
  struct Wish {
    /// The JSON of a client's options, without a name.
    Value asked;
    /// Those, narrowed by the offer.
    Options options = {};
    std::string name = {};
    /// Unset: it is opened, and if it has a name, it may exist already.
    Make make = nullptr;
  };

  /// Reads the records in `folder`. The references must outlive it.
  KeptSessions(const Offer& offer, Registry& registry, std::string folder, Allowance count,
               Allowance disk);

  std::vector<Summary> list() const;
  /// By its id, or else by its name.
  std::optional<Summary> find(std::string_view id_or_name) const;

  /// A session that is kept from its start.
  Expected<Opened> open(Wish wish);
  /// Any of the tenant's `ClientSession`s, which opens with `tools` if it is not open.
  Expected<Opened> connect(const std::string& id_or_name, std::vector<Tool> tools);
  /// Makes one that is open a kept one, under `name` or else its id. For one that is kept already,
  /// it brings the record up to date.
  Expected<void> keep(ClientSession& hosted, const std::string& name = {});
  /// Ends it, and deletes what is stored of it.
  Expected<void> remove(const std::string& id_or_name);
  /// `Capacity::reserve`, for which idle kept sessions make room.
  Expected<std::shared_ptr<void>> reserve(const Options& options);
  /// An error with the code EAGAIN if what is stored has outgrown its room.
  Expected<void> check_room();

 private:
  struct Entry {
    Summary summary;
    /// Held while the session opens, and while it is stored or removed. It comes before `mutex_`.
    std::mutex turn = {};
    /// It goes by the turn.
    bool is_gone = false;
  };

  std::shared_ptr<Entry> entry_of(std::string_view id_or_name) const;
  /// Lists a new one, whose turn `turn` then holds. Null if the name is another's.
  Expected<std::shared_ptr<Entry>> add(Summary summary, std::unique_lock<std::mutex>& turn);
  std::string file_of(const Summary& summary) const;
  // These need the entry's turn.
  void drop(Entry& entry);
  Expected<void> write(const Entry& entry, const Value& asked, const Options& options) const;
  Expected<Opened> start(const Entry& entry, Wish wish);
  Expected<Opened> create(Entry& entry, Wish wish);
  /// If `asked` is null, it has the options of its record.
  Expected<Opened> reopen(Entry& entry, const Value* asked, std::vector<Tool> tools);

  const Offer& offer_;
  Registry& registry_;
  const std::string folder_;
  Allowance count_, disk_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Entry>, std::less<>> by_id_, by_name_;
  /// How much of `disk_` stands for the store.
  std::uint64_t counted_bytes_ = 0;
};

}  // namespace cloche::service

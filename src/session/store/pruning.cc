#include "session/store/pruning.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <map>

#include "base/cache.h"
#include "base/errors.h"
#include "base/file_lock.h"
#include "base/paths.h"
#include "images/catalog.h"
#include "policy/tenant_folder.h"
#include "policy/traits.h"
#include "session/computer/saved_computer.h"
#include "session/store/snapshot.h"
#include "session/store/store.h"
#include "tiers/machine/manifest.h"
#include "tiers/wasm/shipped.h"
#include "wire/bytes.h"

namespace cloche {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kHashSize = 64;
constexpr std::uint64_t kMostWasmMemory = std::uint64_t{4} << 30;
constexpr std::uint64_t kLargestFile = std::uint64_t{64} << 30;
/// In seconds. A copy that is still being made changes far more often.
constexpr std::int64_t kLifeOfPartialCopies = 10 * 60;

/// For each hash, the first thing that was found to need it.
using Needs = std::map<std::string, std::string>;

/// A folder that is not there is empty.
Expected<std::vector<fs::path>> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator next(folder, error); !error && next != fs::directory_iterator();
       next.increment(error)) {
    files.push_back(next->path());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return system_error(error.value(), cat("cannot list ", quote(folder.native())));
  }
  return files;
}

/// Without making the folders that it may lack.
Expected<fs::path> root_of(const std::string& state_dir) {
  return fs::path(CLOCHE_TAKE(state_folder(state_dir, "sessions"))).parent_path();
}

Expected<void> add_machine(Needs& needs, std::string_view packed, const std::string& user) {
  const std::string_view manifest = ByteReader(packed).take_sized().value_or("");
  const SavedMachine saved = CLOCHE_TAKE(read_manifest(manifest, PartPaths::kLeaveOut));
  for (const auto& [role, part] : saved.parts) {
    needs.emplace(part.id, user);
  }
  return {};
}

Expected<void> add_state(Needs& needs, SessionState state, const std::string& user) {
  needs.emplace(state.history.guest_id, user);
  for (const MachineState* machine : {&state.machine, &state.latest_machine()}) {
    if (machine->packed && traits_of(state.tier).is_machine) {
      CLOCHE_TRY(add_machine(needs, *machine->packed, user));
    }
  }
  return {};
}

Expected<void> add_snapshot(Needs& needs, std::string_view bytes, const std::string& user) {
  return add_state(
      needs, CLOCHE_TAKE(read_snapshot(bytes, kMostWasmMemory, BroughtGuest::kSkip)).state, user);
}

Expected<void> add_sandbox(Needs& needs, std::string_view bytes, const std::string& user) {
  for (const TierTraits& tier : all_tiers()) {
    const auto saved = computer::read_saved_computer(bytes, tier.tier);
    if (saved && tier.is_native) {
      return tier.is_machine ? add_machine(needs, saved->content, user) : Expected<void>();
    }
  }
  return add_snapshot(
      needs, CLOCHE_TAKE(computer::read_saved_computer(bytes, kDefaultTier)).content, user);
}

Expected<void> add_file(Needs& needs, const std::string& path, std::string_view what,
                        decltype(add_snapshot) add) {
  const std::string user = cat(what, ' ', quote(path));
  const std::string bytes = CLOCHE_TAKE(read_file(path, kLargestFile));
  return in_context(add(needs, bytes, user), "cannot tell what ", user, " needs: ");
}

/// What is stored in a state folder, or in a tenant's.
Expected<void> add_stored(Needs& needs, const fs::path& root) {
  const Store store = CLOCHE_TAKE(Store::open(root));
  for (const Store::Summary& session : CLOCHE_TAKE(store.list())) {
    CLOCHE_TRY(add_state(needs, CLOCHE_TAKE(store.load(session.name)),
                         cat("the session ", quote(session.name))));
  }
  for (const fs::path& file : CLOCHE_TAKE(files_in(root / "serve"))) {
    if (file.extension() == ".data") {
      CLOCHE_TRY(add_file(needs, file, "the server's", add_sandbox));
    }
  }
  return {};
}

Expected<Needs> find_needs(const PruneRequest& request, const fs::path& root) {
  Needs needs;
  CLOCHE_TRY(add_stored(needs, root));
  for (const fs::path& tenant : CLOCHE_TAKE(files_in(root / kTenantsFolder))) {
    CLOCHE_TRY(add_stored(needs, tenant));
  }
  for (const std::string& file : request.snapshot_files) {
    CLOCHE_TRY(add_file(needs, file, "the snapshot", add_snapshot));
  }
  // Snapshots of this release open without the kept copy, but only until the next upgrade.
  for (const Language language :
       {Language::kPython, Language::kJavaScript, Language::kMicroPython}) {
    for (const wasm::ShippedGuest* guest : wasm::shipped_guests(language)) {
      needs.emplace(guest->id, "this release");
      for (const wasm::ShippedLayer& layer : wasm::shipped_layers(*guest)) {
        needs.emplace(layer.id, "this release");
      }
    }
  }
  return needs;
}

struct Found {
  KeptItem item;
  std::vector<fs::path> files;
};

/// Each file's name begins with the hash of what it belongs to.
Expected<std::map<std::string, Found>> find_kept(const fs::path& folder, const std::string& kind) {
  std::map<std::string, Found> found;
  for (const fs::path& file : CLOCHE_TAKE(files_in(folder))) {
    const std::string id = file.filename().native().substr(0, kHashSize);
    struct stat status{};
    // A lock's file stays, since another process may be about to lock the one that it has opened.
    // A draft is for its cache to remove.
    if (!image::is_hash(id) || is_among(file.extension().native(), {".lock", ".partial"}) ||
        ::lstat(file.c_str(), &status) != 0) {
      continue;
    }
    auto& [item, files] = found.try_emplace(id, Found{{kind, id}, {}}).first->second;
    item.bytes += status.st_blocks * S_BLKSIZE;
    item.time = std::max<std::int64_t>(item.time, status.st_mtime);
    files.push_back(file);
  }
  return found;
}

Expected<void> remove_files(std::vector<fs::path> files) {
  // The reverse of the order in which a guest is kept, so that a kill leaves none that seems whole.
  const auto rank = [](const fs::path& file) {
    return std::pair(file.extension() != ".own", file.extension() != ".image" &&
                                                     file.stem().extension() != ".image" &&
                                                     file.extension() != ".layer");
  };
  std::ranges::sort(files, {}, rank);
  for (const fs::path& file : files) {
    if (::unlink(file.c_str()) != 0 && errno != ENOENT) {
      return errno_error("cannot remove ", quote(file.native()));
    }
  }
  return {};
}

/// `replace_file` adds six letters to the name that a file is to have, and earlier releases gave a
/// part 16 digits.
bool is_partial_copy(const fs::path& file) {
  const std::size_t letters = file.extension().native().size() - 1;
  return image::is_hash(file.filename().native().substr(0, kHashSize)) &&
         (file.stem().has_extension() ? letters == 6 : letters == 16);
}

}  // namespace

Expected<std::vector<KeptItem>> prune_kept(const PruneRequest& request) {
  const fs::path root = CLOCHE_TAKE(root_of(request.state_dir));
  // A server's running sandboxes need guests and parts too, and only it knows which.
  const Expected<Fd> no_server = lock_existing_file(root / "serve", Lock::kExclusiveIfFree);
  if (!no_server && no_server.error().system_code != ENOENT) {
    return no_server.error().system_code == EWOULDBLOCK
               ? fail("a server is running on ", quote(root.native()), "; stop it first")
               : no_server.error();
  }
  // Listed before the needs are read, so that what is kept meanwhile is not among them.
  std::map<std::string, Found> kept = CLOCHE_TAKE(find_kept(root / "guests", "guest"));
  kept.merge(CLOCHE_TAKE(find_kept(root / "parts", "part")));
  Needs needs = CLOCHE_TAKE(find_needs(request, root));
  for (const auto& [id, found] : kept) {
    if (std::chrono::seconds(std::time(nullptr) - found.item.time) < request.least_age) {
      needs.emplace(id, "whatever kept it just now");
    }
  }
  for (const auto& [id, user] : Needs(needs)) {
    if (kept.contains(id)) {
      needs.emplace(wasm::base_of_kept_guest(request.state_dir, id), user);
    }
  }

  std::vector<KeptItem> items;
  for (auto& [id, found] : kept) {
    KeptItem& item = items.emplace_back(found.item);
    if (const auto need = needs.find(id); need != needs.end()) {
      item.needed_by = need->second;
      continue;
    }
    const Expected<Fd> unused =
        item.kind == "part" ? lock_file(root / "parts" / (id + ".lock"), Lock::kExclusiveIfFree)
                            : Fd();
    if (!unused && unused.error().system_code == EWOULDBLOCK) {
      item.needed_by = "a running machine";
    } else if (request.removes) {
      CLOCHE_TRY(unused);
      CLOCHE_TRY(remove_files(std::move(found.files)));
    }
  }
  if (request.removes) {
    remove_partial_copies(request.state_dir);
  }
  return items;
}

void remove_partial_copies(const std::string& state_dir) {
  const Expected<fs::path> root = root_of(state_dir);
  if (!root) {
    return;
  }
  Cache(*root / "parts").sweep();
  for (const char* folder : {"guests", "parts"}) {
    for (const std::string& file : paths_in(*root / folder)) {
      // The time of its last change of any kind, since it may be a new link to an old file.
      if (struct stat status{}; is_partial_copy(file) && ::lstat(file.c_str(), &status) == 0 &&
                                std::time(nullptr) - status.st_ctime > kLifeOfPartialCopies) {
        ::unlink(file.c_str());
      }
    }
  }
}

}  // namespace cloche

#include "session/store/snapshot.h"

#include <array>
#include <vector>

#include "base/compression.h"
#include "base/crypto.h"
#include "base/errors.h"
#include "tiers/wasm/image.h"
#include "wire/bytes.h"

namespace cloche {
namespace {

constexpr std::string_view kMagic =
    "\x89"
    "CLOCHE\n";
constexpr std::size_t kChecksumSize = 64;

struct Header {
  std::uint32_t version;
  /// 4, or 6 with the guest.
  std::uint32_t parts;
  /// Of the whole snapshot.
  std::uint64_t size;
};

enum Part : std::uint8_t { kDescription, kPatches, kEvents, kFrames, kModule, kImage, kPartCount };

/// The parts, once the header and the checksum are seen to be right.
Expected<std::vector<std::string_view>> split(std::string_view bytes) {
  if (!bytes.starts_with(kMagic.substr(0, bytes.size())) || bytes.empty()) {
    return fail("this is not a Cloche snapshot");
  }
  ByteReader reader(bytes);
  const auto header = reader.take(kMagic.size()) ? reader.read<Header>() : std::nullopt;
  if (header && header->version > kSnapshotVersion) {
    return fail("the snapshot is too new: it has format version ", header->version,
                ", and this release reads up to ", kSnapshotVersion, "; upgrade Cloche");
  }
  if (!header || bytes.size() < header->size) {
    return fail("the snapshot is cut short: it has only ", bytes.size(), " bytes",
                header ? cat(" of ", header->size) : "");
  }
  if (bytes.size() > header->size) {
    return fail("the snapshot is damaged: ", bytes.size() - header->size, " stray bytes follow it");
  }
  if (reader.rest().size() < kChecksumSize ||
      !bytes.ends_with(sha256(bytes.substr(0, bytes.size() - kChecksumSize)))) {
    return fail("the snapshot is damaged: its checksum is wrong");
  }
  std::vector<std::string_view> parts;
  while (parts.size() < kPartCount && reader.rest().size() > kChecksumSize) {
    parts.push_back(reader.take(reader.read<std::uint64_t>().value_or(0)).value_or(""));
  }
  if (header->version == 0 || parts.size() != header->parts ||
      reader.rest().size() != kChecksumSize ||
      (parts.size() != kModule && parts.size() != kPartCount)) {
    return fail("the snapshot is damaged: its parts do not add up");
  }
  return parts;
}

}  // namespace

Expected<std::string> write_snapshot(const SessionState& state, const wasm::GuestFiles* guest) {
  const wasm::History& history = state.history;
  const std::string description = write_description(state);
  std::vector<std::string_view> parts{
      description, history.checkpoint ? std::string_view(history.checkpoint->patches) : "",
      history.events, history.frames};
  if (guest != nullptr) {
    parts.insert(parts.end(), {guest->module, guest->image});
  }
  std::string out = cat(kMagic, bytes_of(Header{}));
  for (const std::string_view part : parts) {
    const std::string packed = CLOCHE_TAKE(compress(part));
    out += bytes_of(std::uint64_t{packed.size()});
    out += packed;
  }
  const Header header{kSnapshotVersion, static_cast<std::uint32_t>(parts.size()),
                      out.size() + kChecksumSize};
  out.replace(kMagic.size(), sizeof header, bytes_of(header));
  return out += sha256(out);
}

Expected<Snapshot> read_snapshot(std::string_view bytes, std::uint64_t memory_limit) {
  const std::vector<std::string_view> packed = CLOCHE_TAKE(split(bytes));
  // Patches cover the limit and the part of the image that it does not count, and have headers.
  const std::uint64_t most_patches = (memory_limit + (12 << 20)) / 8 * 9;
  const std::array<std::uint64_t, kPartCount> limits{most_patches,
                                                     most_patches,
                                                     wasm::History::kMostEventBytes,
                                                     wasm::History::kMostFrameBytes,
                                                     wasm::kLargestImage,
                                                     wasm::kLargestImage};
  std::array<std::string, kPartCount> parts;
  for (std::size_t i = 0; i < packed.size(); ++i) {
    auto part = decompress(packed[i], limits.at(i));
    if (!part && part.error().system_code == EFBIG) {
      return fail("the snapshot is too large for a memory limit of ", describe_size(memory_limit),
                  ": ", part.error().message);
    }
    if (!part) {
      return fail("the snapshot is damaged: ", part.error().message);
    }
    parts.at(i) = *std::move(part);
  }
  auto state = read_description(parts[kDescription], std::move(parts[kPatches]),
                                std::move(parts[kEvents]), std::move(parts[kFrames]));
  if (!state) {
    return fail("the snapshot is damaged: ", state.error().message);
  }
  Snapshot snapshot{*std::move(state)};
  if (packed.size() == kPartCount) {
    snapshot.guest = {std::move(parts[kModule]), std::move(parts[kImage])};
  }
  return snapshot;
}

Expected<SessionState> open_snapshot(std::string_view bytes, const Options& options) {
  Snapshot snapshot = CLOCHE_TAKE(read_snapshot(bytes, *options.memory));
  if (snapshot.guest) {
    CLOCHE_TRY(wasm::keep_guest_files(options.state_dir, snapshot.state.history.guest_id,
                                      *snapshot.guest));
  }
  return std::move(snapshot.state);
}

}  // namespace cloche

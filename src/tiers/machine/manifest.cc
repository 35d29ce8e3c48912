#include "tiers/machine/manifest.h"

#include "base/errors.h"
#include "base/json.h"

namespace cloche {
namespace {

constexpr std::size_t kMostEntries = 16;

Expected<std::string> word_in(const Value& value) {
  const std::string_view word = value.text();
  if (word.empty() || word.size() > 32 ||
      word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos) {
    return fail(quote(word), " cannot name a file of a machine");
  }
  return std::string(word);
}

}  // namespace

std::string write_manifest(const SavedMachine& saved, PartPaths paths) {
  Value::List files;
  for (const auto& [name, file] : saved.files) {
    files.emplace_back(name);
  }
  Value::Map parts;
  for (const auto& [role, part] : saved.parts) {
    Value::Map fields{{"id", part.id}};
    if (paths == PartPaths::kInclude) {
      fields.emplace_back("path", part.path);
    }
    parts.emplace_back(role, std::move(fields));
  }
  return write_json(Value::Map{{"tier", name_of(saved.tier)},
                               {"settings", saved.settings},
                               {"contents", saved.contents},
                               {"files", std::move(files)},
                               {"parts", std::move(parts)}});
}

Expected<SavedMachine> read_manifest(std::string_view text, PartPaths paths) {
  if (text.size() > kLargestManifest) {
    return fail("its manifest is too long");
  }
  const Value manifest = CLOCHE_TAKE(parse_json(text));
  SavedMachine saved{.tier = CLOCHE_TAKE(parse_tier(manifest["tier"].text())),
                     .settings = manifest["settings"],
                     .contents = manifest["contents"]};
  if (manifest["files"].items().size() + manifest["parts"].entries().size() > kMostEntries) {
    return fail("it has too many files");
  }
  for (const Value& name : manifest["files"].items()) {
    saved.files.emplace(CLOCHE_TAKE(word_in(name)), Fd());
  }
  for (const auto& [role, part] : manifest["parts"].entries()) {
    saved.parts[CLOCHE_TAKE(word_in(role))] = {
        std::string(part["id"].text()),
        paths == PartPaths::kInclude ? std::string(part["path"].text()) : ""};
  }
  return saved;
}

}  // namespace cloche

#include "images/building.h"

#include "base/errors.h"
#include "base/fd.h"
#include "base/value_texts.h"
#include "images/pull.h"
#include "images/reader.h"
#include "images/unpacked.h"

namespace cloche::image {
namespace {

/// Takes what the reader has found in an image.
void take_survey(const Value& answer, Image& image) {
  image.python = answer["python"].text();
  image.node = answer["node"].text();
  for (const auto& [variable, value] : answer["environment"].entries()) {
    image.environment.emplace(variable.text(), value.text());
  }
}

struct ContainerSource {
  std::string description;
  /// Gives the archive, and may use the folder.
  std::function<Expected<Fd>(const std::string& scratch)> open;
};

Expected<Record> build_from_container(const Catalog& catalog, const std::string& name,
                                      const ContainerSource& source, std::uint64_t limit) {
  const Fd lock = CLOCHE_TAKE(catalog.lock(name));
  say(cat("building the image ", quote(name), " from ", source.description));
  Expected<Value> answer = Value();
  const auto write = [&](int file, const std::string& scratch, Record& record) -> Expected<void> {
    const Expected<Fd> archive = source.open(scratch);
    answer =
        archive ? run_reader({"oci", scratch, cat(limit)}, archive->get(), file) : archive.error();
    CLOCHE_TRY(answer);
    take_survey(*answer, record.image);
    record.source = "OCI image " + printable((*answer)["id"].text().substr(0, 12));
    return {};
  };
  const Expected<Record> built = catalog.keep({.name = name}, write);
  if (!answer) {
    return fail("cannot use ", source.description, ": ",
                answer.error().system_code == EFBIG
                    ? cat("it holds more than ", describe_size(limit), " (see --max-size)")
                    : answer.error().message);
  }
  return in_context(built, "cannot build the image ", quote(name), ": ");
}

}  // namespace

Expected<Record> build_from_debian(const Catalog& catalog, const std::string& name,
                                   const DebianRecipe& recipe, Rebuild rebuild) {
  const std::string source = CLOCHE_TAKE(describe(recipe));
  const std::string edition = CLOCHE_TAKE(edition_of(recipe));
  const Fd lock = CLOCHE_TAKE(catalog.lock(name));
  if (Expected<Record> old = catalog.read(name);
      old &&
      (rebuild == Rebuild::kNever || (rebuild == Rebuild::kIfDifferent && old->source == source &&
                                      old->edition == edition && catalog.verify(*old)))) {
    return old;
  }
  say(cat("building the image ", quote(name), " from ", source,
          "; this takes some minutes, and is done once"));
  const Expected<Fd> tar = build_debian_root(recipe, catalog.folder());
  const auto write = [&](int file, const std::string& scratch, Record& record) -> Expected<void> {
    const Value answer = CLOCHE_TAKE(run_reader({"tar", scratch}, tar->get(), file));
    take_survey(answer, record.image);
    record.mirrors = texts_of(answer["mirrors"]);
    return {};
  };
  const Expected<Record> built =
      tar ? catalog.keep({.name = name, .source = source, .edition = edition}, write) : tar.error();
  return in_context(built, "cannot build the image ", quote(name), ": ");
}

Expected<Record> build_from_archive(const Catalog& catalog, const std::string& name, Fd archive,
                                    std::uint64_t limit) {
  const auto open = [&](const std::string&) -> Expected<Fd> { return std::move(archive); };
  return build_from_container(catalog, name, {"the archive", open}, limit);
}

Expected<Record> build_from_registry(const Catalog& catalog, const std::string& name,
                                     const Reference& reference, std::uint64_t limit) {
  const auto pull = [&](const std::string& scratch) {
    return pull_archive(reference, limit, scratch);
  };
  return build_from_container(catalog, name, {reference.text(), pull}, limit);
}

Expected<void> remove_image(const std::string& state_dir, const std::string& name) {
  const Catalog catalog = CLOCHE_TAKE(Catalog::open(state_dir));
  CLOCHE_TRY(Catalog::check_name(name));
  if (const auto record = catalog.read(name); !record && record.error().system_code == ENOENT) {
    return record.error();
  }
  const Fd lock = CLOCHE_TAKE(catalog.lock(name));
  CLOCHE_TRY(catalog.remove(name));
  std::set<std::string> kept;
  for (const std::string& other : catalog.names()) {
    if (const auto record = catalog.read(other)) {
      kept.insert(record->image.disk.id);
    }
  }
  return remove_unpacked_images(state_dir, kept);
}

}  // namespace cloche::image

#include "tiers/image/building.h"

#include "base/errors.h"
#include "tiers/image/build_program.h"
#include "tiers/image/oci_archive.h"
#include "tiers/image/survey.h"
#include "tiers/image/unpacked.h"

namespace cloche::image {
namespace {

/// Adds what every image has, and writes it.
Expected<Record> finish(const Catalog& catalog, Record record, FileTree& tree) {
  for (const char* path :
       {"/work", "/proc", "/sys", "/dev", "/run", "/opt/cloche", "/etc/cloche"}) {
    CLOCHE_TRY(tree.ensure_folder(path, 0755));
  }
  CLOCHE_TRY(tree.ensure_folder("/root", 0700));
  CLOCHE_TRY(tree.ensure_folder("/tmp", 01777));
  Environment& environment = record.image.environment;
  environment.insert({{"PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
                      {"HOME", "/root"},
                      {"USER", "root"},
                      {"LANG", "C.UTF-8"},
                      {"DEBIAN_FRONTEND", "noninteractive"},
                      {"NPM_CONFIG_UPDATE_NOTIFIER", "false"}});
  record.image.python = find_python(tree, environment["PATH"]);
  record.image.node = find_node(tree, environment["PATH"]);
  say("  writing the file system");
  return catalog.keep(std::move(record), tree);
}

Error cannot_build(const std::string& name, const Error& error) {
  return fail("cannot build the image ", quote(name), ": ", error.message);
}

}  // namespace

Expected<Record> build_from_debian(const Catalog& catalog, const std::string& name,
                                   const DebianRecipe& recipe, Rebuild rebuild) {
  const std::string source = CLOCHE_TAKE(describe(recipe));
  const Fd lock = CLOCHE_TAKE(catalog.lock(name));
  if (Expected<Record> old = catalog.read(name);
      old && (rebuild == Rebuild::kNever || (rebuild == Rebuild::kIfDifferent &&
                                             old->source == source && catalog.verify(*old)))) {
    return old;
  }
  say(cat("building the image ", quote(name), " from ", source,
          "; this takes some minutes, and is done once"));
  Expected<FileTree> tree = build_debian_root(recipe, catalog.folder());
  const Expected<Record> built =
      tree
          ? finish(catalog, {.name = name, .source = source, .mirrors = find_mirrors(*tree)}, *tree)
          : tree.error();
  return built ? built : cannot_build(name, built.error());
}

Expected<Record> build_from_archive(const Catalog& catalog, const std::string& name, Fd archive,
                                    std::uint64_t limit) {
  const Fd lock = CLOCHE_TAKE(catalog.lock(name));
  say(cat("building the image ", quote(name), " from an archive"));
  Expected<OciImage> read = read_oci_archive(std::move(archive), limit, catalog.folder());
  if (!read) {
    return fail("cannot use the archive: ",
                read.error().system_code == EFBIG
                    ? cat("it holds more than ", describe_size(limit), " (see --max-size)")
                    : read.error().message);
  }
  const Expected<Record> built = finish(catalog,
                                        {.name = name,
                                         .image = {.environment = read->environment},
                                         .source = "OCI image " + read->id.substr(0, 12)},
                                        read->tree);
  return built ? built : cannot_build(name, built.error());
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

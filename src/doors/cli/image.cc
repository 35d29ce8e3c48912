// `cloche image`: the root file systems of the gvisor and vm tiers.
#include <fcntl.h>

#include <algorithm>
#include <memory>

#include "base/errors.h"
#include "doors/cli/commands.h"
#include "doors/cli/listing.h"
#include "images/building.h"

namespace cloche::cli {
namespace {

using image::Catalog;
using image::Record;

struct ImageFlags {
  std::optional<std::string> name;
  std::vector<std::string> packages;
  std::optional<std::string> suite;
  std::optional<std::string> mirror;
  std::optional<std::string> archive;
  std::optional<std::string> max_size;
  std::optional<std::string> state_dir;
  bool force = false;
  bool json = false;

  std::string folder() const { return state_dir.value_or(""); }
};

Value text_or_null(const std::string& text) { return text.empty() ? Value() : Value(text); }

Value describe(const Record& record) {
  return Value::Map{{"name", record.name},
                    {"id", record.image.disk.id},
                    {"path", record.image.disk.path},
                    {"size", record.size},
                    {"built", timestamp(record.built)},
                    {"source", record.source},
                    {"python", text_or_null(record.image.python)},
                    {"node", text_or_null(record.image.node)},
                    {"environment", to_value(record.image.environment)}};
}

Expected<Record> import_archive(const ImageFlags& flags, const Catalog& catalog) {
  if (!flags.packages.empty() || flags.suite || flags.mirror) {
    return fail("--from takes the archive as it is: leave out --package, --suite and --mirror");
  }
  if (!flags.name) {
    return fail("give the new image's NAME (see --help)");
  }
  if (*flags.archive == "-" && ::isatty(STDIN_FILENO) != 0) {
    return fail("an archive is binary: name a FILE, or redirect standard input");
  }
  const std::uint64_t limit =
      flags.max_size ? CLOCHE_TAKE(parse_size(*flags.max_size)) : image::kLargestImage;
  if (flags.archive->starts_with(image::kRegistryScheme)) {
    const auto reference =
        CLOCHE_TAKE(image::Reference::parse(flags.archive->substr(image::kRegistryScheme.size())));
    return image::build_from_registry(catalog, *flags.name, reference, limit);
  }
  Fd archive = *flags.archive == "-" ? Fd(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0))
                                     : CLOCHE_TAKE(open_file(*flags.archive, O_RDONLY));
  return image::build_from_archive(catalog, *flags.name, std::move(archive), limit);
}

Expected<Record> install_debian(const ImageFlags& flags, const Catalog& catalog) {
  if (flags.max_size) {
    return fail("--max-size limits an archive, and so needs --from");
  }
  return image::build_from_debian(
      catalog, flags.name.value_or(kDefaultImage),
      {flags.packages, flags.suite.value_or(""), flags.mirror.value_or(""),
       flags.name == kDataImage},
      flags.force ? image::Rebuild::kAlways : image::Rebuild::kIfDifferent);
}

Expected<int> build(const ImageFlags& flags) {
  const Catalog catalog = CLOCHE_TAKE(Catalog::open(flags.folder()));
  const Record record =
      CLOCHE_TAKE(flags.archive ? import_archive(flags, catalog) : install_debian(flags, catalog));
  if (flags.json) {
    return print_json(describe(record));
  }
  return print(cat(
      "The image ", quote(record.name), " is ready (", mebibytes(record.size), ").\n",
      record.image.python.empty()
          ? "It cannot run Python sessions, which need Python 3.11 or later with IPython.\n"
          : "",
      record.image.node.empty() ? "It cannot run JavaScript sessions, which need Node.\n" : ""));
}

Expected<int> list_images(const ImageFlags& flags) {
  const Catalog catalog = CLOCHE_TAKE(Catalog::open(flags.folder()));
  const std::vector<std::string> names = catalog.names();
  std::size_t width = 4;
  for (const std::string& name : names) {
    width = std::max(width, name.size());
  }
  Value::List described;
  std::string table = cat(padded("NAME", width), padded("ID", 12), padded("SIZE", 9),
                          padded("BUILT", 20), "SOURCE\n");
  for (const std::string& name : names) {
    const Expected<Record> record = catalog.read(name);
    if (const Expected<void> sound = record ? catalog.verify(*record) : record.error(); !sound) {
      described.emplace_back(Value::Map{{"name", name}, {"error", sound.error().message}});
      table += cat(padded(name, width), sound.error().message, '\n');
      continue;
    }
    described.push_back(describe(*record));
    table += cat(padded(name, width), padded(record->image.disk.id.substr(0, 12), 12),
                 padded(mebibytes(record->size), 9), padded(timestamp(record->built), 20),
                 record->source, '\n');
  }
  return flags.json ? print_json(described) : print(table);
}

Expected<int> remove(const ImageFlags& flags) {
  if (!flags.name) {
    return fail("give the image's NAME (see --help)");
  }
  CLOCHE_TRY(image::remove_image(flags.folder(), *flags.name));
  return 0;
}

}  // namespace

Subcommand image_command() {
  const auto flags = std::make_shared<ImageFlags>();
  const Flag state_dir{"--state-dir", "DIR", "Where images are kept if there is no cache folder",
                       &flags->state_dir};
  const Flag json{"--json", "", "Print JSON", &flags->json};
  return {
      .name = "image",
      .summary = "Build, list and remove the images of the gvisor and vm tiers",
      .subcommands = {
          {.name = "build",
           .summary = "Build an image from Debian's packages, an archive or a registry",
           .footer = "Examples:\n"
                     "  cloche image build\n"
                     "  cloche image build data\n"
                     "  cloche image build science -p python3-pandas -p python3-matplotlib\n"
                     "  cloche image build node --from docker://node:24-slim\n"
                     "  docker save my-app | cloche image build my-app --from -",
           .flags = {{"name", "NAME", "What --image will call it (default: default)", &flags->name},
                     {"-p,--package", "NAME", "A further Debian package", &flags->packages},
                     {"--suite", "NAME", "Debian's release (default: trixie)", &flags->suite},
                     {"--mirror", "URL", "Debian's mirror (default: this host's)", &flags->mirror},
                     {"--force", "", "Build it again, with today's packages", &flags->force},
                     {"--from", "FILE",
                      "An OCI or `docker save` archive, - for standard input, or docker://IMAGE",
                      &flags->archive},
                     {"--max-size", "SIZE", "The most that it may unpack to (default: 32G)",
                      &flags->max_size},
                     json,
                     state_dir},
           .run = [flags] { return build(*flags); }},
          {.name = "list",
           .summary = "List the images",
           .flags = {json, state_dir},
           .run = [flags] { return list_images(*flags); }},
          {.name = "remove",
           .summary = "Delete an image",
           .flags = {{"name", "NAME", "The image", &flags->name}, state_dir},
           .run = [flags] { return remove(*flags); }},
      }};
}

}  // namespace cloche::cli

#include "tiers/image/image.h"

#include "base/errors.h"
#include "tiers/image/building.h"

namespace cloche {
namespace {

std::string image_name(const Options& options) {
  return options.image.empty() ? image::kDefaultName : options.image;
}

}  // namespace

Expected<Image> find_image(const Options& options) {
  const image::Catalog catalog = CLOCHE_TAKE(image::Catalog::open(options.state_dir));
  const std::string name = image_name(options);
  Expected<image::Record> record = catalog.read(name);
  if (!record && record.error().system_code == ENOENT && name == image::kDefaultName) {
    record = image::build_from_debian(catalog, name, {}, image::Rebuild::kNever);
  }
  CLOCHE_TRY(record);
  CLOCHE_TRY(catalog.verify(*record));
  CLOCHE_TRY(take_lease(record->image.disk));
  return record->image;
}

std::vector<std::string> image_mirrors(const Options& options) {
  const auto catalog = image::Catalog::open(options.state_dir);
  const auto record = catalog ? catalog->read(image_name(options)) : catalog.error();
  return record ? record->mirrors : std::vector<std::string>();
}

}  // namespace cloche

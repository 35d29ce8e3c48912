// An image's name, and a registry's challenges, indexes and manifests.
#include "base/json.h"
#include "base/text.h"
#include "http/sign_in.h"
#include "images/image_reference.h"
#include "images/oci_descriptors.h"
#include "support.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cloche;
  const std::string_view input = fuzz::text_of(data, size);
  if (const auto reference = image::Reference::parse(input)) {
    const std::string text = reference->text();
    fuzz::require(is_made_of(text, "._-:/@[]") &&
                  reference->repository.find("/..") == std::string::npos);
  }
  http::challenges_in({{"WWW-Authenticate", std::string(input)}});
  if (const auto document = parse_json_within(input, 1 << 20)) {
    image::is_image(*document);
    for (const Value& entry : image::entries_for_this_host(*document)) {
      const auto hash = image::hash_in(entry["digest"].text());
      fuzz::require(image::suits_this_host(entry["platform"]) && (!hash || is_hex(*hash, 64)));
    }
  }
  return 0;
}

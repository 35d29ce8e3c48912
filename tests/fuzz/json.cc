// The JSON reader's own parts (trailing commas, big integers, depth), and the writer.
#include "base/json.h"

#include <cstdint>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto value = cloche::parse_json({reinterpret_cast<const char*>(data), size},
                                        cloche::JsonDialect::kLenient);
  if (value && *cloche::parse_json(cloche::write_json(*value)) != *value) {
    std::abort();
  }
  return 0;
}

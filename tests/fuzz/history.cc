// The reader of a history, and what a history keeps of a guest's values.
#include "session/history/history.h"

#include <cstdlib>

#include "base/json.h"
#include "doors/cli/history_text.h"
#include "session/history/abridger.h"
#include "wire/value_codec.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cloche;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (const auto head = history::Head::parse(input); head && !input.starts_with(head->text())) {
    std::abort();
  }
  const history::File::Contents contents{{.bounds = {.retention = UINT64_MAX}}, std::string(input)};
  for (const Value& entry : history::entries_of(contents)) {
    static_cast<void>(cli::describe_entry(entry));
  }
  if (const Expected<Value> value = decode_value(input, 1 << 20)) {
    const Substitutions secrets{{"ab", "placeholder"}};
    history::Abridger abridger(secrets, 64);
    Value::Map fields;
    abridger.add_value(fields, "value", *value);
    abridger.add_result(fields, {.text = std::string(input), .displays = {*value}});
    if (write_json(fields).find('\n') != std::string::npos) {
      std::abort();
    }
  }
  return 0;
}

#include "session/stubs/schema.h"

#include <algorithm>
#include <charconv>
#include <set>

namespace cloche::stubs {
namespace {

constexpr std::size_t kMaxFields = 256;
constexpr std::size_t kMaxFieldName = 256;
constexpr std::size_t kMaxParts = 64;

/// One step of a JSON pointer within a URI fragment.
std::string unescape(std::string_view token) {
  std::string out;
  for (std::size_t at = 0; at < token.size(); ++at) {
    const std::string_view rest = token.substr(at);
    unsigned char byte = 0;
    if (rest.starts_with("~0") || rest.starts_with("~1")) {
      out += token[++at] == '0' ? '~' : '/';
    } else if (rest[0] == '%' && rest.size() >= 3 &&
               std::from_chars(rest.data() + 1, rest.data() + 3, byte, 16).ec == std::errc()) {
      out += static_cast<char>(byte);
      at += 2;
    } else {
      out += rest[0];
    }
  }
  return out;
}

void add_field(Record& record, std::string_view name, const Value& schema) {
  if (const auto known = std::ranges::find(record.fields, name, &Field::name);
      known != record.fields.end()) {
    // The later part is the more specific one, as a variant is beside its parent.
    known->schema = schema.entries().empty() ? known->schema : &schema;
  } else if (record.fields.size() < kMaxFields && name.size() <= kMaxFieldName) {
    record.fields.push_back({name, &schema});
  }
}

}  // namespace

const Value* resolve(const Value& root, std::string_view reference) {
  if (reference != "#" && !reference.starts_with("#/")) {
    return nullptr;
  }
  const Value* place = &root;
  for (reference.remove_prefix(1); !reference.empty() && !place->is_null();) {
    const std::size_t end = std::min(reference.find('/', 1), reference.size());
    const std::string key = unescape(reference.substr(1, end - 1));
    reference.remove_prefix(end);
    std::size_t index = place->items().size();
    std::from_chars(key.data(), key.data() + key.size(), index);
    place = index < place->items().size() ? &place->items()[index] : &(*place)[key];
  }
  return place->is_null() ? nullptr : place;
}

const Value::List& variants_of(const Value& schema) {
  return schema["oneOf"].items().empty() ? schema["anyOf"].items() : schema["oneOf"].items();
}

Record read_record(const Value& root, const std::vector<const Value*>& parts) {
  Record record;
  std::set<std::string_view> required;
  std::set<const Value*> seen;
  std::vector<const Value*> stack(parts.rbegin(), parts.rend());
  while (!stack.empty() && seen.size() < kMaxParts) {
    const Value* part = stack.back();
    stack.pop_back();
    if (part == nullptr || !seen.insert(part).second) {
      continue;
    }
    const Value& schema = *part;
    record.declared |= schema["properties"].get<Value::Map>() != nullptr;
    for (const auto& [name, property] : schema["properties"].entries()) {
      add_field(record, name.text(), property);
    }
    for (const Value& name : schema["required"].items()) {
      required.insert(name.text());
    }
    if (!schema["additionalProperties"].is_null()) {
      record.others = &schema["additionalProperties"];
    }
    const Value::List& members = schema["allOf"].items();
    for (auto member = members.rbegin(); member != members.rend(); ++member) {
      stack.push_back(&*member);
    }
    stack.push_back(resolve(root, schema["$ref"].text()));
  }
  for (Field& field : record.fields) {
    field.required = required.contains(field.name);
  }
  return record;
}

const Value& follow(const Value& root, const Value& schema) {
  const Value* target = resolve(root, schema["$ref"].text());
  return target != nullptr ? *target : schema;
}

}  // namespace cloche::stubs

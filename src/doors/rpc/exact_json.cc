#include "doors/rpc/exact_json.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/bigint.h"
#include "base/errors.h"
#include "base/json.h"

namespace cloche::rpc {
namespace {

/// Most readers of JSON hold numbers as doubles.
constexpr std::int64_t kMaxSafeInteger = (std::int64_t{1} << 53) - 1;
constexpr std::array<std::string_view, 5> kMarkers = {"$bytes", "$float", "$pairs", "$tag",
                                                      "$text"};

Value marked(std::string_view marker, Value content) {
  Value::Map map;
  map.emplace_back(marker, std::move(content));
  return map;
}

Value pair_of(Value first, Value second) {
  Value::List pair;
  pair.push_back(std::move(first));
  pair.push_back(std::move(second));
  return pair;
}

bool is_marked(const Value::Map& map) {
  return map.size() == 1 && std::ranges::count(kMarkers, map.front().first.text()) != 0;
}

Value map_to_json(Value::Map map) {
  const bool is_object = !is_marked(map) && std::ranges::all_of(map, [](const auto& entry) {
    return entry.first.template get<std::string>() != nullptr && is_utf8(entry.first.text());
  });
  for (auto& entry : map) {
    entry.second = to_exact_json(std::move(entry.second));
  }
  if (is_object) {
    return map;
  }
  Value::List pairs;
  for (auto& [key, value] : map) {
    pairs.push_back(pair_of(to_exact_json(std::move(key)), std::move(value)));
  }
  return marked("$pairs", std::move(pairs));
}

Expected<Value> float_from_json(std::string_view text) {
  double number = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  if (problem != std::errc() || end != text.end()) {
    return fail("$float holds ", quote(text), ", which is not a number");
  }
  return number;
}

Expected<Value> pairs_from_json(Value::List pairs) {
  Value::Map map;
  for (Value& pair : pairs) {
    if (pair.items().size() != 2) {
      return fail("each item of $pairs must be [key, value]");
    }
    auto& parts = *pair.get<Value::List>();
    map.emplace_back(std::move(parts[0]), std::move(parts[1]));
  }
  return map;
}

/// `content` has been decoded.
Expected<Value> unmark(std::string_view marker, Value content) {
  const auto* text = content.get<std::string>();
  auto* list = content.get<Value::List>();
  if (marker == "$bytes" && text != nullptr) {
    return Value::Bytes{CLOCHE_TAKE(from_base64(*text))};
  }
  if (marker == "$text" && text != nullptr) {
    std::string decoded = CLOCHE_TAKE(from_base64(*text));
    if (is_utf8(decoded, Surrogates::kAllow)) {
      return decoded;
    }
  }
  if (marker == "$float" && text != nullptr) {
    return float_from_json(*text);
  }
  if (marker == "$pairs" && list != nullptr) {
    return pairs_from_json(std::move(*list));
  }
  if (marker == "$tag" && content.items().size() == 2 && !list->front().text().empty()) {
    return Value::Tagged(std::string(list->front().text()), std::move(list->back()));
  }
  return fail("the content of ", marker, " is not valid");
}

}  // namespace

Value to_exact_json(Value value) {
  if (auto* list = value.get<Value::List>()) {
    for (Value& item : *list) {
      item = to_exact_json(std::move(item));
    }
  } else if (auto* map = value.get<Value::Map>()) {
    return map_to_json(std::move(*map));
  } else if (const auto* tagged = value.get<Value::Tagged>()) {
    return marked("$tag", pair_of(tagged->tag(), to_exact_json(tagged->content())));
  } else if (const auto* bytes = value.get<Value::Bytes>()) {
    return marked("$bytes", to_base64(bytes->data));
  } else if (!is_utf8(value.text())) {
    // A message that was cut to a length may end within a character.
    return is_utf8(value.text(), Surrogates::kAllow) ? marked("$text", to_base64(value.text()))
                                                     : to_valid_utf8(value.text());
  } else if (const auto* number = value.get<double>(); number && !std::isfinite(*number)) {
    return marked("$float", std::isnan(*number) ? "NaN" : *number > 0 ? "Infinity" : "-Infinity");
  } else if (value.integer() > kMaxSafeInteger || value.integer() < -kMaxSafeInteger) {
    return marked("$tag", pair_of("bigint", *convert_digits(cat(value.integer()), 10, 16)));
  }
  return value;
}

Expected<Value> from_exact_json(Value json) {
  if (auto* list = json.get<Value::List>()) {
    for (Value& item : *list) {
      item = CLOCHE_TAKE(from_exact_json(std::move(item)));
    }
  } else if (auto* map = json.get<Value::Map>()) {
    for (auto& entry : *map) {
      entry.second = CLOCHE_TAKE(from_exact_json(std::move(entry.second)));
    }
    if (is_marked(*map)) {
      return unmark(map->front().first.text(), std::move(map->front().second));
    }
  }
  return json;
}

}  // namespace cloche::rpc

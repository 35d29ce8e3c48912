#include "session/history/abridger.h"

#include <algorithm>
#include <cmath>

#include "base/exact_text.h"
#include "base/json.h"
#include "base/text.h"

namespace cloche::history {
namespace {

constexpr int kDeepestKept = 64;
constexpr std::uint64_t kCostOfValue = 8;
constexpr std::uint64_t kCostOfItem = 64;
constexpr std::string_view kLeftOut = "…";

}  // namespace

std::string Abridger::without_secrets(std::string_view whole) const {
  std::string kept(whole);
  if (!secrets_.empty()) {
    // A short secret has a longer placeholder. A text that would grow beyond all use is dropped.
    substitute(kept, secrets_, 2 * whole.size() + kDisplayShare * room_);
  }
  return kept;
}

std::string Abridger::cut(std::string_view whole, std::uint64_t room) {
  std::string hidden;
  if (!secrets_.empty()) {
    hidden = without_secrets(whole);
    has_cut_ = has_cut_ || hidden.empty() != whole.empty();
    whole = hidden;
  }
  if (whole.size() <= room) {
    return to_valid_utf8(whole);
  }
  has_cut_ = true;
  std::string_view head = whole.substr(0, room / 2);
  head.remove_suffix(incomplete_utf8_suffix(head));
  std::size_t tail = whole.size() - room / 2;
  tail -= incomplete_utf8_suffix(whole.substr(0, tail));
  tail = std::max(tail, head.size());
  return cat(to_valid_utf8(head), "\n[", tail - head.size(), " bytes left out]\n",
             to_valid_utf8(whole.substr(tail)));
}

bool Abridger::spend(std::uint64_t bytes) {
  const bool fits = bytes <= left_;
  left_ -= fits ? bytes : left_;
  has_cut_ = has_cut_ || !fits;
  return fits;
}

Value::List Abridger::copy(const Value::List& whole, int depth) {
  Value::List kept;
  for (auto item = whole.begin(); item != whole.end() && spend(kCostOfValue); ++item) {
    kept.push_back(copy(*item, depth + 1));
  }
  return kept;
}

Value::Map Abridger::copy(const Value::Map& whole, int depth) {
  Value::Map kept;
  for (auto entry = whole.begin(); entry != whole.end() && spend(2 * kCostOfValue); ++entry) {
    Value key = copy(entry->first, depth + 1);
    kept.emplace_back(std::move(key), copy(entry->second, depth + 1));
  }
  return kept;
}

Value Abridger::copy(const Value& whole, int depth) {
  if (depth > kDeepestKept) {
    has_cut_ = true;
    return kLeftOut;
  }
  if (const auto* content = whole.get<std::string>()) {
    // One long text leaves room for the values after it.
    std::string kept = cut(*content, left_ - left_ / 4);
    left_ -= std::min<std::uint64_t>(left_, kept.size());
    return kept;
  }
  if (const auto* bytes = whole.get<Value::Bytes>()) {
    if (bytes->data.size() > left_) {
      has_cut_ = true;
      return cat('[', bytes->data.size(), " bytes left out]");
    }
    spend(bytes->data.size());
    return Value::Bytes{without_secrets(bytes->data)};
  }
  if (const auto* items = whole.get<Value::List>()) {
    return copy(*items, depth);
  }
  if (const auto* entries = whole.get<Value::Map>()) {
    return copy(*entries, depth);
  }
  if (const auto* tagged = whole.get<Value::Tagged>()) {
    return Value::Tagged(cut(tagged->tag(), kCostOfItem), copy(tagged->content(), depth + 1));
  }
  if (const auto* number = whole.get<std::int64_t>(); number != nullptr && !secrets_.empty()) {
    if (std::string hidden = without_secrets(cat(*number)); hidden != cat(*number)) {
      return hidden;
    }
  }
  return whole;
}

void Abridger::add_copy(Value::Map& fields, std::string_view key, Value kept) {
  if (!is_exact_json(kept)) {
    fields.emplace_back(cat(key, "_text"), text(exact_text(kept)));
  }
  fields.emplace_back(key, std::move(kept));
}

void Abridger::add_value(Value::Map& fields, std::string_view key, const Value& whole) {
  left_ = room_;
  add_copy(fields, key, copy(whole, 0));
}

void Abridger::add_value(Value::Map& fields, std::string_view key, const Value::Map& whole,
                         const Value::List& extra) {
  left_ = room_;
  Value::Map kept = copy(whole, 0);
  if (!extra.empty()) {
    kept.emplace_back("*", copy(extra, 0));
  }
  add_copy(fields, key, std::move(kept));
}

Value::List Abridger::displays(const std::vector<Value>& whole) {
  left_ = kDisplayShare * room_;
  Value::List kept;
  for (auto bundle = whole.begin(); bundle != whole.end() && spend(kCostOfItem); ++bundle) {
    Value::Map forms;
    for (const auto& [type, content] : bundle->entries()) {
      // Part of a picture is of no use, so a form is kept whole or not at all.
      const bool had_cut = std::exchange(has_cut_, false);
      const std::uint64_t before = left_;
      Value form = copy(content, 0);
      if (has_cut_) {
        left_ = before;
      }
      if (!has_cut_ && spend(kCostOfItem)) {
        forms.emplace_back(cut(type.text(), kCostOfItem), std::move(form));
      } else {
        spend(std::min(left_, room_ / 4));  // A guest must not have many large forms tried.
      }
      has_cut_ = has_cut_ || had_cut;
    }
    if (!forms.empty()) {
      kept.emplace_back(std::move(forms));
    }
  }
  return kept;
}

Value Abridger::pending(const Pending& call) {
  Value::Map fields{{"id", call.id}, {"tool", text(call.tool)}, {"others", call.others.size()}};
  add_value(fields, "arguments", call.arguments);
  return fields;
}

void Abridger::add_result(Value::Map& fields, const Result& result) {
  fields.emplace_back("status", name_of(result.status));
  fields.emplace_back("text", result.text ? Value(text(*result.text)) : Value());
  fields.emplace_back("displays", displays(result.displays));
  fields.emplace_back("error", result.error
                                   ? Value::Map{{"name", text(result.error->name)},
                                                {"message", text(result.error->message)},
                                                {"traceback", text(result.error->traceback)}}
                                   : Value());
  fields.emplace_back("exit_code", result.exit_code);
  fields.emplace_back("state", name_of(result.state));
  if (result.pending) {
    fields.emplace_back("pending", pending(*result.pending));
  }
  left_ = room_;
  Value::List files;
  for (const FileChange& file : result.files) {
    if (spend(kCostOfItem + file.path.size())) {
      files.emplace_back(Value::Map{{"path", text(file.path)},
                                    {"change", file.change},
                                    {"size", file.size},
                                    {"mime_type", file.mime_type}});
    }
  }
  fields.emplace_back("files", std::move(files));
  Value::List writes;
  for (const Effect& effect : result.effects) {
    if (effect.kind == "write" && spend(kCostOfValue + effect.target.size())) {
      writes.emplace_back(text(effect.target));
    }
  }
  if (!writes.empty()) {
    fields.emplace_back("writes", std::move(writes));
  }
  fields.emplace_back("cpu_ms", std::round(result.usage.cpu_ms * 1000) / 1000);
}

}  // namespace cloche::history

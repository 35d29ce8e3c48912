#include "wire/value_codec.h"

#include <algorithm>

#include "base/errors.h"
#include "base/large_buffers.h"
#include "wire/bytes.h"
#include "wire/protocol.h"

namespace cloche {
namespace {

constexpr std::size_t kLongestTag = 64;
/// For the small values that follow a large one, and for the frames that are queued before it.
constexpr std::size_t kRoomAfterPart = 64 << 10;

Error too_deep() { return fail("a value nests more than ", +CLOCHE_MAX_VALUE_DEPTH, " deep"); }

class Encoder {
 public:
  explicit Encoder(std::uint64_t max_message) : max_message_(max_message) {}

  void put(const Value& value) {
    if (!problem_) {
      std::visit(*this, value.variant());
    }
    check_size();
  }

  /// Opens a list, map or tagged value.
  void descend() {
    if (++depth_ > CLOCHE_MAX_VALUE_DEPTH) {
      problem_ = too_deep();
    }
  }

  void head(cloche_value_kind kind, std::size_t count) {
    out_ += static_cast<char>(kind);
    out_ += bytes_of(static_cast<std::uint32_t>(count));
  }

  Expected<std::string> finish() {
    check_size();
    if (problem_) {
      return *problem_;
    }
    return std::move(out_);
  }

  void operator()(std::monostate /*null*/) { scalar(CLOCHE_VALUE_NULL, {}); }
  void operator()(bool flag) { scalar(flag ? CLOCHE_VALUE_TRUE : CLOCHE_VALUE_FALSE, {}); }
  void operator()(std::int64_t number) { scalar(CLOCHE_VALUE_INT, bytes_of(number)); }
  void operator()(double number) { scalar(CLOCHE_VALUE_FLOAT, bytes_of(number)); }
  void operator()(const Value::Bytes& bytes) { sized(CLOCHE_VALUE_BYTES, bytes.data); }

  void operator()(const std::string& text) {
    if (!is_utf8(text, Surrogates::kAllow)) {
      problem_ = fail("the text ", quote(text), " is not UTF-8");
    }
    sized(CLOCHE_VALUE_TEXT, text);
  }

  void operator()(const Value::List& items) {
    descend();
    head(CLOCHE_VALUE_LIST, items.size());
    for (const Value& item : items) {
      put(item);
    }
    --depth_;
  }

  void operator()(const Value::Map& entries) {
    descend();
    head(CLOCHE_VALUE_MAP, entries.size());
    for (const auto& [key, value] : entries) {
      put(key);
      put(value);
    }
    --depth_;
  }

  void operator()(const Value::Tagged& tagged) {
    descend();
    sized(CLOCHE_VALUE_TAGGED, tagged.tag());
    put(tagged.content());
    --depth_;
  }

 private:
  void scalar(cloche_value_kind kind, std::string_view content) {
    out_ += static_cast<char>(kind);
    out_ += content;
  }

  void sized(cloche_value_kind kind, std::string_view content) {
    if (out_.size() + content.size() > max_message_) {
      refuse_size();
      return;
    }
    // A second large part, such as a table's next column, is likely to be followed by more. Room
    // that is never written to costs nothing, but each growth would copy them all again.
    if (content.size() >= kLargeBuffer && out_.size() + content.size() >= out_.capacity()) {
      const std::size_t room = (out_.size() >= kLargeBuffer ? 16 : 1) * content.size();
      reserve_large(out_, std::min(max_message_, out_.size() + room) + kRoomAfterPart);
    }
    head(kind, content.size());
    out_ += content;
  }

  void check_size() {
    if (!problem_ && out_.size() > max_message_) {
      refuse_size();
    }
  }

  void refuse_size() {
    problem_ = fail("a value is larger than the limit of ", describe_size(max_message_),
                    " for one message (max_message)");
  }

  std::uint64_t max_message_;
  std::string out_;
  int depth_ = 0;
  std::optional<Error> problem_;
};

class Decoder {
 public:
  Decoder(std::string_view bytes, std::uint64_t max_message)
      : reader_(bytes), values_left_(max_message / CLOCHE_BYTES_PER_VALUE) {}

  Expected<Value> decode() {
    Value value;
    CLOCHE_TRY(claim(1));
    CLOCHE_TRY(read(value, 0));
    if (!reader_.rest().empty()) {
      return fail("a value is followed by ", reader_.rest().size(), " stray bytes");
    }
    return value;
  }

  /// As `decode`, where `storage` holds the bytes. A part that is most of them takes it over.
  Expected<Value> decode_from(std::string& storage) {
    least_taken_ = std::max(storage.size() / 2, kLargeBuffer);
    Expected<Value> value = decode();
    if (value && taker_ != nullptr) {
      const auto start = static_cast<std::size_t>(taken_.data() - storage.data());
      storage.resize(start + taken_.size());
      storage.erase(0, start);
      *taker_ = taker_->get<std::string>() != nullptr ? Value(std::move(storage))
                                                      : Value(Value::Bytes{std::move(storage)});
    }
    return value;
  }

 private:
  /// The content of the text or bytes that `out` is about to be.
  std::string content_for(Value& out, std::string_view part, bool is_item) {
    // An item of a list or a map stays where it is, so it can be filled last.
    if (!is_item || part.size() <= least_taken_) {
      return copy_large(part);
    }
    taken_ = part;
    taker_ = &out;
    return {};
  }

  template <typename T>
  static Expected<T> whole(std::optional<T> field) {
    if (!field) {
      return fail("a value is cut short");
    }
    return *field;
  }

  /// Each value that has been announced takes a byte or more, so nested counts cannot together
  /// claim more memory than the input could fill.
  Expected<void> claim(std::uint64_t count) {
    announced_ += count;
    if (announced_ > reader_.rest().size()) {
      return fail("a value is cut short");
    }
    if (count > values_left_) {
      return fail("a value has more parts than one message may hold (max_message)");
    }
    values_left_ -= count;
    return {};
  }

  Expected<std::string_view> read_text() {
    const std::string_view text = CLOCHE_TAKE(whole(reader_.take_sized()));
    if (!is_utf8(text, Surrogates::kAllow)) {
      return fail("a text is not UTF-8");
    }
    return text;
  }

  Expected<void> read_list(Value& out, int depth) {
    const std::uint64_t count = CLOCHE_TAKE(whole(reader_.read<std::uint32_t>()));
    CLOCHE_TRY(claim(count));
    Value::List items(count);
    for (Value& item : items) {
      CLOCHE_TRY(read(item, depth, /*is_item=*/true));
    }
    out = std::move(items);
    return {};
  }

  Expected<void> read_map(Value& out, int depth) {
    const std::uint64_t count = CLOCHE_TAKE(whole(reader_.read<std::uint32_t>()));
    CLOCHE_TRY(claim(2 * count));
    Value::Map entries(count);
    for (auto& [key, value] : entries) {
      CLOCHE_TRY(read(key, depth));
      CLOCHE_TRY(read(value, depth, /*is_item=*/true));
    }
    out = std::move(entries);
    return {};
  }

  Expected<void> read_tagged(Value& out, int depth) {
    const std::string_view tag = CLOCHE_TAKE(read_text());
    if (tag.size() > kLongestTag) {
      return fail("a tag is longer than ", kLongestTag, " bytes");
    }
    Value content;
    CLOCHE_TRY(claim(1));
    CLOCHE_TRY(read(content, depth));
    out = Value::Tagged(std::string(tag), std::move(content));
    return {};
  }

  Expected<void> read(Value& out, int depth, bool is_item = false) {
    --announced_;
    const std::uint8_t kind = CLOCHE_TAKE(whole(reader_.read<std::uint8_t>()));
    if (kind >= CLOCHE_VALUE_LIST && depth == CLOCHE_MAX_VALUE_DEPTH) {
      return too_deep();
    }
    switch (kind) {
      case CLOCHE_VALUE_NULL:
        return {};
      case CLOCHE_VALUE_FALSE:
      case CLOCHE_VALUE_TRUE:
        out = kind == CLOCHE_VALUE_TRUE;
        return {};
      case CLOCHE_VALUE_INT:
        out = CLOCHE_TAKE(whole(reader_.read<std::int64_t>()));
        return {};
      case CLOCHE_VALUE_FLOAT:
        out = CLOCHE_TAKE(whole(reader_.read<double>()));
        return {};
      case CLOCHE_VALUE_TEXT:
        out = content_for(out, CLOCHE_TAKE(read_text()), is_item);
        return {};
      case CLOCHE_VALUE_BYTES:
        out = Value::Bytes{content_for(out, CLOCHE_TAKE(whole(reader_.take_sized())), is_item)};
        return {};
      case CLOCHE_VALUE_LIST:
        return read_list(out, depth + 1);
      case CLOCHE_VALUE_MAP:
        return read_map(out, depth + 1);
      case CLOCHE_VALUE_TAGGED:
        return read_tagged(out, depth + 1);
      default:
        return fail("a value is of the unknown kind ", +kind);
    }
  }

  ByteReader reader_;
  std::uint64_t values_left_;
  std::uint64_t announced_ = 0;
  std::size_t least_taken_ = SIZE_MAX;
  std::string_view taken_;
  Value* taker_ = nullptr;
};

Expected<std::string> encode_answer(bool ok, const Value& content, std::uint64_t max_message) {
  Encoder encoder(max_message);
  encoder.descend();
  encoder.head(CLOCHE_VALUE_LIST, 2);
  encoder.put(ok);
  encoder.put(content);
  return encoder.finish();
}

}  // namespace

Expected<std::string> encode_value(const Value& value, std::uint64_t max_message) {
  Encoder encoder(max_message);
  encoder.put(value);
  return encoder.finish();
}

Expected<std::string> encode_map(const Value::Map& fields, std::string_view key,
                                 const Value::Map& entries, std::uint64_t max_message) {
  Encoder encoder(max_message);
  encoder.descend();
  encoder.head(CLOCHE_VALUE_MAP, fields.size() + 1);
  for (const auto& [name, value] : fields) {
    encoder.put(name);
    encoder.put(value);
  }
  encoder.put(key);
  encoder(entries);
  return encoder.finish();
}

Expected<Value> decode_value(std::string_view bytes, std::uint64_t max_message) {
  return Decoder(bytes, max_message).decode();
}

Expected<Value> decode_owned_value(std::string bytes, std::uint64_t max_message) {
  return Decoder(bytes, max_message).decode_from(bytes);
}

Expected<std::string> encode_success(const Value& value, std::uint64_t max_message) {
  return encode_answer(true, value, max_message);
}

std::string encode_failure(const Failure& failure) {
  constexpr std::size_t kLongestField = 16 << 10;
  const auto field = [](std::string_view text) {
    return to_valid_utf8(text.substr(0, kLongestField));
  };
  return *encode_answer(false,
                        Value::Map{{"name", field(failure.name)},
                                   {"message", field(failure.message)},
                                   {"hint", field(failure.hint)}},
                        UINT32_MAX);
}

}  // namespace cloche

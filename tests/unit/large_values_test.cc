// The ways by which a large value avoids copies give what the plain ones give.
#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "base/large_buffers.h"
#include "base/text.h"
#include "wire/channel.h"
#include "wire/footprint.h"
#include "wire/value_codec.h"

namespace cloche {
namespace {

constexpr std::uint64_t kRoomyMessage = 64 * kLargeBuffer;

std::string numbered_text(std::size_t size) {
  std::string text;
  while (text.size() < size) {
    text += std::to_string(text.size());
  }
  return text;
}

TEST(LargeValues, APartThatTakesOverItsFrameIsWhole) {
  const std::string text = numbered_text(3 * kLargeBuffer);
  const std::vector<Value> values{
      text,
      Value::Map{{"before", 1}, {"value", text}, {"after", "more than sixteen bytes"}},
      Value::Map{{text, 1}},
      Value::List{Value::List{Value::Bytes{text}, "after"}, 2},
      Value::List{text, text},
      Value::Tagged("bytearray", Value::Bytes{text}),
      Value::List{Value::Tagged("tuple", Value::List{text})},
  };
  for (const Value& value : values) {
    const std::string bytes = *encode_value(value, kRoomyMessage);
    EXPECT_TRUE(*decode_owned_value(bytes, kRoomyMessage) == value);
    EXPECT_FALSE(decode_owned_value(bytes + 'x', kRoomyMessage));
    EXPECT_FALSE(decode_owned_value(bytes.substr(0, bytes.size() - 1), kRoomyMessage));
  }
}

TEST(LargeValues, AnOwnedPayloadKeepsItsPlaceAmongFrames) {
  auto [ours, theirs] = *socket_pair();
  Channel sender(std::move(ours), kRoomyMessage);
  Channel receiver(std::move(theirs), kRoomyMessage);
  const std::string text = numbered_text(2 * kLargeBuffer);
  std::string with_room = text;
  with_room.reserve(4 * text.size());
  const std::vector<Frame> frames{{1, 1, text}, {2, 2, text}, {3, 3, "small"}, {4, 4, text}};

  sender.queue(1, 1, text);
  EXPECT_FALSE(sender.flush());
  sender.queue_owned(2, 2, std::move(with_room));
  sender.queue_owned(3, 3, "small");
  sender.queue_owned(4, 4, text);
  for (const Frame& expected : frames) {
    std::optional<Frame> frame;
    while (!(frame = *receiver.receive())) {
      sender.flush();
    }
    EXPECT_TRUE(*frame == expected) << expected.id;
  }
}

TEST(LargeValues, ABadByteIsFoundAnywhereInLongText) {
  for (std::size_t at = 0; at < 200; ++at) {
    std::string text(200, 'a');
    text[at] = '\x80';
    EXPECT_FALSE(is_utf8(text)) << at;
    EXPECT_TRUE(is_utf8(text.replace(at, 1, "é"))) << at;
  }
}

TEST(LargeValues, ALongTextWeighsWhatItsLettersDo) {
  const auto weight = [](const std::string& text) {
    return footprint_of(*encode_value(text, kRoomyMessage));
  };
  const auto repeated = [](std::string_view piece) {
    std::string text;
    for (int i = 0; i < 4000; ++i) {
      text += piece;
    }
    return text;
  };
  // Each is held once as it came, and once as JSON or as a Python string, whichever is larger.
  const std::uint64_t fixed = weight(repeated("\"")) - (4000 * 3);
  EXPECT_EQ(weight(repeated("\n")), fixed + (4000 * 3));
  EXPECT_EQ(weight(repeated("\\")), fixed + (4000 * 3));
  EXPECT_EQ(weight(repeated("\x01")), fixed + (4000 * 7));
  EXPECT_EQ(weight(repeated("\x7F")), fixed + (4000 * 7));
  EXPECT_EQ(weight(repeated("é")), fixed + 96 + (4000 * (2 + 3)));
  EXPECT_EQ(weight("😀" + repeated("a")), fixed + 96 + 4004 + (4001 * 6));
}

}  // namespace
}  // namespace cloche

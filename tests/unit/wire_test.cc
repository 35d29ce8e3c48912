#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "wire/bytes.h"
#include "wire/channel.h"
#include "wire/value_codec.h"

namespace cloche {
namespace {

using testing::HasSubstr;

constexpr std::uint64_t kLimit = 1 << 20;

std::string random_bytes(std::mt19937& random, std::size_t longest) {
  std::string bytes(random() % (longest + 1), '\0');
  for (char& byte : bytes) {
    byte = static_cast<char>(random());
  }
  return bytes;
}

Value random_value(std::mt19937& random, int depth) {
  switch (random() % (depth > 0 ? 9 : 6)) {
    case 0:
      return {};
    case 1:
      return random() % 2 == 0;
    case 2:
      return std::uint64_t{random()} << 32U | random();
    case 3:
      return static_cast<double>(random()) / 7;
    case 4:
      return std::string("a\0é\xED\xA0\x80😀", 11) + std::string(random() % 40, 'x');
    case 5:
      return Value::Bytes{random_bytes(random, 40)};
    case 6: {
      Value::List items(random() % 5);
      for (Value& item : items) {
        item = random_value(random, depth - 1);
      }
      return items;
    }
    case 7: {
      Value::Map entries(random() % 4);
      for (auto& [key, value] : entries) {
        key = random_value(random, depth - 1);
        value = random_value(random, depth - 1);
      }
      return entries;
    }
    default:
      return Value::Tagged("tuple", random_value(random, depth - 1));
  }
}

Value nested(int depth) {
  Value value;
  for (int i = 0; i < depth; ++i) {
    value = Value::List{value};
  }
  return value;
}

std::string list_head(std::uint32_t count) {
  return static_cast<char>(CLOCHE_VALUE_LIST) + std::string(bytes_of(count));
}

class Seeded : public testing::TestWithParam<unsigned> {
 protected:
  std::mt19937 random{GetParam()};
};
INSTANTIATE_TEST_SUITE_P(Wire, Seeded, testing::Range(0U, 20U));

TEST_P(Seeded, FramesSurviveAnyCuttingOfTheStream) {
  std::vector<Frame> sent(50);
  std::string stream;
  for (Frame& frame : sent) {
    frame = {static_cast<std::uint32_t>(random()), static_cast<std::uint32_t>(random()),
             random_bytes(random, random() % 2 == 0 ? 3 : 300)};
    append_frame(stream, frame.type, frame.id, frame.payload);
  }
  FrameDecoder decoder(300);
  std::vector<Frame> received;
  for (std::string_view rest = stream; !rest.empty();) {
    std::string_view piece = rest.substr(0, 1 + random() % 40);
    rest.remove_prefix(piece.size());
    while (!piece.empty()) {
      if (auto frame = *decoder.feed(piece)) {
        received.push_back(*frame);
      }
    }
  }
  EXPECT_EQ(received, sent);
  EXPECT_TRUE(decoder.between_frames());
}

TEST_P(Seeded, ValuesComeBackEqualAndNoPrefixOfOneDecodes) {
  for (int i = 0; i < 30; ++i) {
    const Value value = random_value(random, 4);
    const std::string bytes = *encode_value(value, kLimit);
    EXPECT_EQ(*decode_value(bytes, kLimit), value);
    EXPECT_FALSE(decode_value(bytes.substr(0, random() % bytes.size()), kLimit));
    EXPECT_FALSE(decode_value(bytes + '\0', kLimit));
  }
}

TEST_P(Seeded, DamagedValuesAreRefusedOrMeanExactlyTheirBytes) {
  for (int i = 0; i < 200; ++i) {
    std::string bytes = *encode_value(random_value(random, 4), kLimit);
    bytes[random() % bytes.size()] = static_cast<char>(random());
    if (const auto value = decode_value(bytes, kLimit)) {
      EXPECT_EQ(*encode_value(*value, kLimit), bytes);
    }
  }
}

TEST(FrameDecoder, RefusesALongFrameFromItsHeaderAlone) {
  for (const std::uint32_t length : {100U, 101U, UINT32_MAX}) {
    const cloche_frame_header header{length, CLOCHE_FRAME_STDOUT, 0};
    std::string_view input = bytes_of(header);
    EXPECT_EQ(static_cast<bool>(FrameDecoder(100).feed(input)), length == 100);
  }
}

TEST(ValueCodec, BoundsDepth) {
  const std::string deepest = *encode_value(nested(CLOCHE_MAX_VALUE_DEPTH), kLimit);
  EXPECT_TRUE(decode_value(deepest, kLimit));
  EXPECT_THAT(decode_value(list_head(1) + deepest, kLimit).error().message, HasSubstr("deep"));
  EXPECT_THAT(encode_value(nested(CLOCHE_MAX_VALUE_DEPTH + 1), kLimit).error().message,
              HasSubstr("deep"));
}

TEST(ValueCodec, BoundsSizeAndCount) {
  EXPECT_TRUE(encode_value(std::string(95, 'x'), 100));
  EXPECT_THAT(encode_value(std::string(96, 'x'), 100).error().message, HasSubstr("max_message"));
  EXPECT_TRUE(decode_value(list_head(9) + std::string(9, '\0'), 80));
  EXPECT_THAT(decode_value(list_head(10) + std::string(10, '\0'), 80).error().message,
              HasSubstr("more parts"));
}

TEST(ValueCodec, CountsCannotClaimMoreThanTheInputHolds) {
  std::string bytes;
  for (int i = 0; i < 200; ++i) {
    bytes += list_head(50'000);
  }
  bytes.resize(60'000);
  EXPECT_THAT(decode_value(bytes, 1U << 30U).error().message, HasSubstr("cut short"));
}

TEST(ValueCodec, RefusesTextThatIsNotUtf8) {
  EXPECT_FALSE(encode_value("\xC0\x80", kLimit));
  std::string bytes = *encode_value("ab", kLimit);
  bytes.back() = '\xFF';
  EXPECT_THAT(decode_value(bytes, kLimit).error().message, HasSubstr("UTF-8"));
}

TEST(Channel, NeverBlocksOnAPeerThatDoesNotRead) {
  auto [ours, theirs] = *socket_pair();
  Channel sender(std::move(ours), kLimit);
  Channel receiver(std::move(theirs), 8 * kLimit);
  const std::string payload(4 * kLimit, 'x');
  sender.queue(CLOCHE_FRAME_RUN, 7, payload);
  EXPECT_FALSE(sender.flush());

  std::optional<Frame> frame;
  while (!(frame = *receiver.receive())) {
    sender.flush();
  }
  EXPECT_EQ(frame, (Frame{CLOCHE_FRAME_RUN, 7, payload}));
  EXPECT_EQ(sender.backlog(), 0);
}

TEST(Channel, TellsACutFrameFromACleanEnd) {
  for (const std::string_view sent : {"", "abc"}) {
    auto [ours, theirs] = *socket_pair();
    Channel channel(std::move(ours), kLimit);
    ASSERT_TRUE(write_all(theirs.get(), sent));
    theirs.reset();
    const Error error = channel.receive().error();
    EXPECT_EQ(error.system_code, EPIPE);
    EXPECT_EQ(error.message.ends_with("within a frame"), !sent.empty());
  }
}

}  // namespace
}  // namespace cloche

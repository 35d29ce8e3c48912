#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "base/json.h"
#include "base/text.h"
#include "cloche/options.h"

namespace cloche {
namespace {

using std::chrono::milliseconds;
using testing::HasSubstr;

TEST(Text, QuotingLeavesNothingForATerminalToActOn) {
  EXPECT_EQ(quote("a\x1b[2J\n\xC2\x9B\xFF é"), R"('a\x1b[2J\x0a\xc2\x9b\xff é')");
  EXPECT_LT(quote(std::string(10'000, 'x')).size(), 400);
  EXPECT_EQ(printable("a\tb\n\r"), "a\tb\n\\x0d");
}

TEST(Text, KnowsUtf8) {
  EXPECT_TRUE(is_utf8("plain ascii, é, € and 😀"));
  for (const char* bad : {"\x80", "\xC0\xAF", "\xE0\x80\xAF", "\xF4\x90\x80\x80", "ab\xE2\x82"}) {
    EXPECT_FALSE(is_utf8(bad, Surrogates::kAllow)) << quote(bad);
  }
  EXPECT_FALSE(is_utf8("\xED\xA0\x80"));
  EXPECT_TRUE(is_utf8("\xED\xA0\x80", Surrogates::kAllow));
  EXPECT_EQ(to_valid_utf8("a\xFFé"), "a\xEF\xBF\xBDé");
  EXPECT_EQ(incomplete_utf8_suffix("a\xF0\x9F\x98"), 3);
  EXPECT_EQ(incomplete_utf8_suffix("a😀"), 0);
}

TEST(Options, TakesEverySpellingOfASizeAndADuration) {
  for (const char* text :
       {"64M", "64MB", "64MiB", "64m", "64 MiB", "65536k", "0.0625g", "67108864"}) {
    EXPECT_EQ(*parse_size(text), 64U << 20U) << text;
  }
  for (const char* text : {"1500ms", "1.5s", "1.5", "0.025m"}) {
    EXPECT_EQ(*parse_duration(text), milliseconds(1500)) << text;
  }
  for (const char* text : {"", "M", "-1", "1x", "nan", "inf", "1e30", "1,5"}) {
    EXPECT_THAT(parse_size(text).error().message, HasSubstr("is not a size")) << text;
    EXPECT_THAT(parse_duration(text).error().message, HasSubstr("is not a duration")) << text;
  }
}

TEST(Options, ReadsMounts) {
  const Mount mount = *parse_mount("a:b/c:/data:rw");
  EXPECT_EQ(mount.host, "a:b/c");
  EXPECT_EQ(mount.guest, "/data");
  EXPECT_TRUE(mount.writable);
  EXPECT_FALSE(parse_mount("a:/data:ro")->writable);
  for (const char* text : {"data", ":/data", "data:", "data:rw"}) {
    EXPECT_FALSE(parse_mount(text)) << text;
  }
}

TEST(Json, ComesBackAsItWasWritten) {
  const std::string text =
      R"({"b":[1,-2.5,1e+100,3.0,true,null],"a":"\"\\\n\u0000é","big":-123456789012345678901234567890,)"
      R"("u":18446744073709551615})";
  const Value value = *parse_json("\xEF\xBB\xBF" + text);
  EXPECT_EQ(value["u"], Value(Value::Tagged("bigint", "ffffffffffffffff")));
  EXPECT_TRUE(is_exact_json(value));
  EXPECT_EQ(write_json(value), text);
}

TEST(Json, WritesTheNearestThingToWhatItCannotHold) {
  const Value::List values{std::nan(""), Value::Bytes{"hi"}, Value::Map{{1, 2}},
                           Value::Tagged("tuple", Value::List{1})};
  for (const Value& value : values) {
    EXPECT_FALSE(is_exact_json(Value::List{value}));
  }
  EXPECT_EQ(write_json(values), R"([null,"aGk=",{"1":2},[1]])");
  EXPECT_EQ(write_json("\xED\xA0\x80"), R"("\ud800")");
}

TEST(Json, KeysWithinKeysStaySmall) {
  Value value = "\"";
  for (int i = 0; i < 100; ++i) {
    value = Value::Map{{value, 1}};
  }
  EXPECT_LT(write_json(value).size(), 100);
}

TEST(Json, OnlyTheLenientDialectTakesCommentsAndTrailingCommas) {
  const char* text = "{\"a\": [1, \",]\\\"\", /* ] */], // }\r\n}";
  EXPECT_THAT(parse_json(text).error().message, HasSubstr("line 1"));
  EXPECT_EQ(write_json(*parse_json(text, JsonDialect::kLenient)), R"({"a":[1,",]\""]})");
}

TEST(Json, BoundsDepth) {
  EXPECT_TRUE(parse_json(std::string(256, '[') + std::string(256, ']')));
  EXPECT_THAT(parse_json(std::string(100'000, '[')).error().message, HasSubstr("deep"));
}

TEST(Base64, RoundTrips) {
  for (std::string bytes; bytes.size() < 8; bytes += static_cast<char>(250 - bytes.size())) {
    EXPECT_EQ(*from_base64(to_base64(bytes)), bytes);
  }
  EXPECT_FALSE(from_base64("a"));
  EXPECT_FALSE(from_base64("a b="));
}

}  // namespace
}  // namespace cloche

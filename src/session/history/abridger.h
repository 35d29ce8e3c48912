// What a history keeps of a text or a value: no secret, and no more than there is room for.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/fetch/secrets.h"
#include "cloche/result.h"

namespace cloche::history {

/// For one record. Each secret's value becomes its placeholder before anything is cut.
class Abridger {
 public:
  /// `room` is for each text or value. Displays have `kDisplayShare` times as much together.
  Abridger(const Substitutions& secrets, std::uint64_t room) : secrets_(secrets), room_(room) {}
  static constexpr std::uint64_t kDisplayShare = 8;

  /// Valid UTF-8, whose middle is left out if it is too long.
  std::string text(std::string_view whole) { return cut(whole, room_); }
  /// Adds `key`. If JSON cannot hold the value exactly, it also adds `key_text`, which does.
  void add_value(Value::Map& fields, std::string_view key, const Value& whole);
  void add_value(Value::Map& fields, std::string_view key, const Value::Map& whole,
                 const Value::List& extra = {});
  /// All that a result says of a call, but for its `value`, its `tier` and its output.
  void add_result(Value::Map& fields, const Result& result);

  bool has_cut() const { return has_cut_; }

 private:
  std::string cut(std::string_view whole, std::uint64_t room);
  std::string without_secrets(std::string_view whole) const;
  /// These use up `left_`.
  Value copy(const Value& whole, int depth);
  Value::List copy(const Value::List& whole, int depth);
  Value::Map copy(const Value::Map& whole, int depth);
  bool spend(std::uint64_t bytes);
  void add_copy(Value::Map& fields, std::string_view key, Value kept);
  Value::List displays(const std::vector<Value>& whole);
  Value pending(const Pending& call);

  const Substitutions& secrets_;
  const std::uint64_t room_;
  std::uint64_t left_ = 0;
  bool has_cut_ = false;
};

}  // namespace cloche::history

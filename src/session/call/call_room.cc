#include "session/call/call_room.h"

#include "base/errors.h"
#include "wire/footprint.h"
#include "wire/value_codec.h"

namespace cloche {

std::string CallRoom::describe_excess(std::uint64_t footprint, std::uint64_t room) {
  const std::uint64_t unit = room >= (16 << 20) ? 1 << 20 : 1 << 10;
  return cat("it would take ", describe_size((footprint + unit - 1) / unit * unit),
             " in the host, and max_message leaves room for ", describe_size(room / unit * unit));
}

Expected<Value> CallRoom::decode_result(std::string payload, std::uint64_t room) const {
  const std::uint64_t footprint = footprint_of(payload);
  if (footprint <= room) {
    return decode_owned_value(std::move(payload), max_message_);
  }
  const std::string why = describe_excess(footprint, room);
  const Value opaque = Value::Tagged("opaque", Value::List{"value", cat("<too large: ", why, '>')});
  const auto lighter =
      with_entry_replaced(payload, "value", CLOCHE_TAKE(encode_value(opaque, max_message_)));
  const std::string_view rest = lighter ? *lighter : payload;
  // The repr and the traceback of an honest guest fit, however little room there is.
  if (footprint_of(rest) > std::max(room, 2 * max_message_)) {
    return fail("its answer is too large: ", why);
  }
  return decode_value(rest, max_message_);
}

}  // namespace cloche

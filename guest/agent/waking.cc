#include "waking.h"

#include <fcntl.h>
#include <linux/random.h>
#include <sys/ioctl.h>

#include <ctime>
#include <ratio>

#include "base/errors.h"
#include "base/fd.h"
#include "wire/bytes.h"

namespace cloche::agent {
namespace {

Expected<void> reseed(const std::string& entropy) {
  const Fd pool = CLOCHE_TAKE(open_file("/dev/urandom", O_WRONLY));
  const auto size = static_cast<int>(entropy.size());
  // A `rand_pool_info`: the bits to credit, and then the bytes with their count.
  const std::string offer = cat(bytes_of(size * 8), bytes_of(size), entropy);
  // Without the second step, the generator would take the new bytes up only within a minute.
  if (::ioctl(pool.get(), RNDADDENTROPY, offer.data()) != 0 ||
      ::ioctl(pool.get(), RNDRESEEDCRNG) != 0) {
    return errno_error("cannot reseed the guest's kernel");
  }
  return {};
}

}  // namespace

Expected<void> refresh_kernel(const Value& argument) {
  if (const auto* entropy = argument["entropy"].get<Value::Bytes>()) {
    CLOCHE_TRY(reseed(entropy->data));
  }
  if (!argument["time_ns"].is_null()) {
    const std::int64_t now = argument["time_ns"].integer();
    const timespec time{now / std::nano::den, now % std::nano::den};
    if (::clock_settime(CLOCK_REALTIME, &time) != 0) {
      return errno_error("cannot set the guest's clock");
    }
  }
  return {};
}

}  // namespace cloche::agent

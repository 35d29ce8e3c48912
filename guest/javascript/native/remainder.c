// `%` on whole numbers beyond 32 bits, as in hashes and generators of random numbers. The engine
// holds those as doubles, and libc's `fmod` takes a turn of a loop for each bit of the quotient.
#include <stdint.h>

double __real_fmod(double dividend, double divisor);

double __wrap_fmod(double dividend, double divisor) {
  const double limit = 0x1p63;
  // Zero is left out, since its sign must be kept.
  if (dividend >= 1 && dividend < limit && divisor >= 1 && divisor < limit) {
    const int64_t whole_dividend = (int64_t)dividend;
    const int64_t whole_divisor = (int64_t)divisor;
    if ((double)whole_dividend == dividend && (double)whole_divisor == divisor) {
      return (double)(whole_dividend % whole_divisor);
    }
  }
  return __real_fmod(dividend, divisor);
}

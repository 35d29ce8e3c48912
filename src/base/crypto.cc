#include "base/crypto.h"

// The one-algorithm calls link 20 KB of OpenSSL and need no set-up; EVP links megabytes.
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>
#include <sys/random.h>

#include <cstdlib>

#include "base/text.h"

namespace cloche {

std::string sha256(std::string_view data) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, data.data(), data.size());
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.data()), &context);
  return to_hex(digest);
}

std::string random_hex(std::size_t bytes) {
  std::string random(bytes, '\0');
  // Guessable tokens would be worse than stopping.
  if (::getentropy(random.data(), random.size()) != 0) {
    std::abort();
  }
  return to_hex(random);
}

}  // namespace cloche

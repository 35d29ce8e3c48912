#include "base/crypto.h"

// The one-algorithm calls link 20 KB of OpenSSL and need no set-up; EVP links megabytes.
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>
#include <sys/random.h>
#include <unistd.h>

#include <cstdlib>

#include "base/errors.h"

namespace cloche {

std::string sha256(std::string_view data) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, data.data(), data.size());
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.data()), &context);
  return to_hex(digest);
}

Expected<std::string> sha256_of_file(int fd) {
  SHA256_CTX context;
  SHA256_Init(&context);
  std::string piece(1 << 20, '\0');
  for (off_t at = 0;;) {
    const ssize_t count = ::pread(fd, piece.data(), piece.size(), at);
    if (count < 0) {
      return errno_error("cannot read a file for its checksum");
    }
    if (count == 0) {
      break;
    }
    SHA256_Update(&context, piece.data(), count);
    at += count;
  }
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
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

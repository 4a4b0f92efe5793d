#include "headgate/base/hash.hpp"

#include <sys/random.h>

#include <random>

#include "headgate/base/error.hpp"

namespace headgate::base {

Hasher::Hasher(uint64_t seed) {
  std::mt19937_64 random(seed);
  for (uint64_t& word : secret_) word = random();
}

Hasher Hasher::with_random_secret() {
  Hasher hasher(0);
  if (getentropy(hasher.secret_.data(), sizeof hasher.secret_) != 0) {
    throw Failure("the kernel gave no random bytes for the hash secret");
  }
  return hasher;
}

}  // namespace headgate::base

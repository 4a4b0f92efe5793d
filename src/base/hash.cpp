#include "headgate/base/hash.hpp"

#include <nettle/aes.h>
#include <sys/random.h>

#include <bit>

#include "headgate/base/error.hpp"

namespace headgate::base {
namespace {

bool detect_aes() {
#ifdef __x86_64__
  __builtin_cpu_init();
  return __builtin_cpu_supports("aes");
#else
  return false;
#endif
}

}  // namespace

// Until it is initialised it is false, which gives the same hashes.
const bool Hasher::cpu_has_aes = detect_aes();

Hasher::Secret Hasher::random_secret() {
  Secret secret{};
  if (getentropy(secret.data(), secret.size()) != 0) {
    throw Failure("the kernel gave no random bytes for the hash secret");
  }
  return secret;
}

Hasher::Hasher(uint64_t seed) : Hasher(std::bit_cast<Secret>(__uint128_t{seed})) {}

// Both keys are drawn from the secret by AES in counter mode.
Hasher::Hasher(const Secret& secret) : secret_(secret) {
  aes128_ctx cipher{};
  aes128_set_encrypt_key(&cipher, secret.data());
  std::array<uint8_t, AES128_KEY_SIZE + sizeof nh_key_> stream{};
  for (size_t at = 0; at < stream.size(); at += AES_BLOCK_SIZE) store(&stream[at], at);
  aes128_encrypt(&cipher, stream.size(), stream.data(), stream.data());

  aes128_set_encrypt_key(&cipher, stream.data());
  round_keys_ = std::bit_cast<decltype(round_keys_)>(cipher);
  nh_key_ = load<decltype(nh_key_)>(&stream[AES128_KEY_SIZE]);
  words_lead_ = nh(0, 0, not_a_text);
}

[[gnu::noinline]] uint64_t Hasher::encrypt_by_library(__uint128_t block) const {
  auto bytes = std::bit_cast<std::array<uint8_t, AES_BLOCK_SIZE>>(block);
  aes128_encrypt(reinterpret_cast<const aes128_ctx*>(round_keys_.data()), bytes.size(),
                 bytes.data(), bytes.data());
  return load<uint64_t>(bytes.data());
}

uint64_t Hasher::long_text(std::string_view bytes, uint64_t state) const {
  const auto pair = [this](size_t word, const char* at) {
    return nh(word, load<uint64_t>(at), load<uint64_t>(at + 8));
  };
  const char* at = bytes.data();
  const char* const end = at + bytes.size();
  for (; static_cast<size_t>(end - at) > chunk_bytes; at += chunk_bytes) {
    __uint128_t sum = 0;
#pragma GCC unroll 16
    for (size_t word = 0; word < chunk_bytes / 8; word += 2) sum += pair(word + 2, at + word * 8);
    state = encrypt(sum + nh(0, state, bytes.size()));
  }
  // The last pair of words may overlap the one before it.
  __uint128_t sum = nh(0, state, bytes.size());
  size_t word = 2;
  for (; end - at > 16; at += 16, word += 2) sum += pair(word, at);
  return encrypt(sum + pair(word, end - 16));
}

}  // namespace headgate::base

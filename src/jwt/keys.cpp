#include "headgate/jwt/keys.hpp"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base64url.hpp"
#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "json.hpp"
#include "openssl.hpp"

namespace headgate::jwt {
namespace {

constexpr int least_rsa_bits = 2048;  // RFC 7518 §3.3.

/// The keys of a file, and why the last one that was passed over cannot serve.
struct FoundKeys {
  std::vector<SigningKey> keys;
  std::string passed_over = "it holds no key";
};

bool is_p256(const EVP_PKEY* key) {
  std::array<char, 64> curve{};
  return EVP_PKEY_get_group_name(key, curve.data(), curve.size(), nullptr) == 1 &&
         std::string_view(curve.data()) == SN_X9_62_prime256v1;
}

/// Takes over `key`.
void add_public_key(EVP_PKEY* key, std::string_view id, const std::string& name, FoundKeys& found) {
  if (key == nullptr) throw base::BadInput(name + " is damaged; export the public key again");
  SigningKey added{.id = std::string(id), .public_key = {key, EVP_PKEY_free}};
  const int type = EVP_PKEY_get_base_id(key);
  if (type == EVP_PKEY_RSA && EVP_PKEY_get_bits(key) >= least_rsa_bits) {
    added.algorithm = SignatureAlgorithm::rs256;
  } else if (type == EVP_PKEY_EC && is_p256(key)) {
    added.algorithm = SignatureAlgorithm::es256;
  } else if (type == EVP_PKEY_ED25519 || type == EVP_PKEY_ED448) {
    added.algorithm = SignatureAlgorithm::eddsa;
  } else {
    found.passed_over = name + " is not RSA of 2,048 bits or more, P-256, Ed25519 or Ed448";
    return;
  }
  added.material.resize(std::max(i2d_PUBKEY(key, nullptr), 0));
  auto* end = reinterpret_cast<uint8_t*>(added.material.data());
  i2d_PUBKEY(key, &end);
  found.keys.push_back(std::move(added));
}

EVP_PKEY* key_in_der(std::string_view label, std::string_view der) {
  const uint8_t* at = base::as_bytes(der).data();
  const auto size = static_cast<long>(der.size());
  if (label == PEM_STRING_PUBLIC) return d2i_PUBKEY(nullptr, &at, size);
  if (label == PEM_STRING_RSA_PUBLIC) return d2i_PublicKey(EVP_PKEY_RSA, nullptr, &at, size);
  const Owned<X509> certificate(d2i_X509(nullptr, &at, size), X509_free);
  return certificate ? X509_get_pubkey(certificate.get()) : nullptr;
}

/// A key that was pasted from a page or a YAML file may be indented, or have empty lines in it.
std::string without_indents(std::string_view text) {
  std::string lines;
  for (size_t at = 0, end = 0; at < text.size(); at = end + 1) {
    end = std::min(text.find_first_of("\r\n", at), text.size());
    const std::string_view line = base::trim(text.substr(at, end - at));
    if (!line.empty()) lines.append(line).append("\n");
  }
  return lines;
}

void read_pem(std::string_view text, FoundKeys& found) {
  const std::string lines = without_indents(text);
  const Owned<BIO> input(BIO_new_mem_buf(lines.data(), static_cast<int>(lines.size())), BIO_vfree);
  const auto take = [](void* memory, size_t size) {
    std::string copy(static_cast<char*>(memory), size);
    OPENSSL_free(memory);
    return copy;
  };
  for (size_t count = 1; found.keys.size() <= max_keys; ++count) {
    const std::string name = "PEM block " + std::to_string(count);
    char* kind = nullptr;
    char* header = nullptr;
    uint8_t* data = nullptr;
    long size = 0;
    if (PEM_read_bio(input.get(), &kind, &header, &data, &size) != 1) {
      if (ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE) return;
      throw base::BadInput(name + " is damaged or cut short");
    }
    const std::string label = take(kind, std::string_view(kind).size());
    const std::string der = take(data, size);
    OPENSSL_free(header);
    if (label == PEM_STRING_PUBLIC || label == PEM_STRING_RSA_PUBLIC || label == PEM_STRING_X509) {
      add_public_key(key_in_der(label, der), "", name, found);
    } else {
      found.passed_over = name + " is no public key or certificate; from a private key, " +
                          "`openssl pkey -pubout` makes one";
    }
  }
}

std::string bytes_member(const Json& jwk, std::string_view field, const std::string& name) {
  // Some providers publish keys in the standard alphabet.
  std::string text(text_member(jwk, field));
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::optional<std::string> bytes = from_base64url(text);
  if (!bytes || bytes->empty()) {
    throw base::BadInput(name + " needs \"" + std::string(field) + "\" in base64url");
  }
  return std::move(*bytes);
}

EVP_PKEY* key_from(const char* type, OSSL_PARAM_BLD* builder) {
  const Owned<OSSL_PARAM> parameters(OSSL_PARAM_BLD_to_param(builder), OSSL_PARAM_free);
  const Owned<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr),
                                    EVP_PKEY_CTX_free);
  EVP_PKEY* key = nullptr;
  if (parameters && context && EVP_PKEY_fromdata_init(context.get()) == 1) {
    EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
  }
  return key;
}

/// RFC 7518 §6 and RFC 8037 §2.
EVP_PKEY* key_in_jwk(const Json& jwk, SignatureAlgorithm algorithm, const std::string& name) {
  const Owned<OSSL_PARAM_BLD> builder(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  if (algorithm == SignatureAlgorithm::rs256) {
    const Owned<BIGNUM> modulus = number_of(bytes_member(jwk, "n", name));
    const Owned<BIGNUM> exponent = number_of(bytes_member(jwk, "e", name));
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
    return key_from("RSA", builder.get());
  }
  std::string point = bytes_member(jwk, "x", name);
  if (algorithm == SignatureAlgorithm::es256) {
    // Some libraries leave out a coordinate's leading zeros.
    const auto whole = [](const std::string& bytes) {
      return std::string(32 - std::min<size_t>(bytes.size(), 32), '\0') + bytes;
    };
    point = "\x04" + whole(point) + whole(bytes_member(jwk, "y", name));
    OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, "P-256", 0);
  }
  OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(),
                                   point.size());
  if (algorithm == SignatureAlgorithm::es256) return key_from("EC", builder.get());
  return key_from(text_member(jwk, "crv") == "Ed448" ? "ED448" : "ED25519", builder.get());
}

std::optional<SignatureAlgorithm> algorithm_of_type(std::string_view type, std::string_view curve) {
  if (type == "oct") return SignatureAlgorithm::hs256;
  if (type == "RSA") return SignatureAlgorithm::rs256;
  if (type == "EC" && curve == "P-256") return SignatureAlgorithm::es256;
  if (type == "OKP" && (curve == "Ed25519" || curve == "Ed448")) return SignatureAlgorithm::eddsa;
  return std::nullopt;
}

void read_jwk(const Json& jwk, const std::string& name, FoundKeys& found) {
  const auto algorithm = algorithm_of_type(text_member(jwk, "kty"), text_member(jwk, "crv"));
  const std::string_view stated = text_member(jwk, "alg");
  const std::string_view id = text_member(jwk, "kid");
  if (!algorithm || (!stated.empty() && algorithm_named(stated) != algorithm)) {
    found.passed_over =
        "the kty, crv and alg of " + name + " are not for HS256, RS256, ES256 or EdDSA";
  } else if (text_member(jwk, "use") == "enc") {
    found.passed_over = name + " is for encryption";
  } else if (algorithm == SignatureAlgorithm::hs256) {
    found.keys.push_back(
        {SignatureAlgorithm::hs256, std::string(id), bytes_member(jwk, "k", name)});
  } else {
    add_public_key(key_in_jwk(jwk, *algorithm, name), id, name, found);
  }
}

void read_jwks(std::string_view text, FoundKeys& found) {
  Json document;
  try {
    document = Json::parse(text, nullptr, true, true);
  } catch (const Json::parse_error& error) {
    // The library's message quotes the text, which may hold a secret.
    const auto lines = std::ranges::count(text.substr(0, error.byte - 1), '\n');
    throw base::BadInput("line " + std::to_string(lines + 1) +
                         " is neither JSON nor PEM; expected a JWKS or a public key, in UTF-8");
  } catch (const Json::exception&) {
    throw base::BadInput("it holds a number that is too large");
  }
  if (member(document, "kty") != nullptr) return read_jwk(document, "the key", found);
  const Json* list = document.is_array() ? &document : member(document, "keys");
  if (list == nullptr || !list->is_array()) {
    throw base::BadInput(member(document, "jwks_uri") != nullptr
                             ? "it is a provider's discovery document; use its jwks_uri"
                             : "expected a JWKS, as in {\"keys\": [...]}");
  }
  for (size_t at = 0; at < list->size() && found.keys.size() <= max_keys; ++at) {
    read_jwk((*list)[at], "key " + std::to_string(at + 1), found);
  }
}

}  // namespace

std::vector<SigningKey> parse_keys(std::string_view text) {
  const ErrorSweeper sweeper;
  if (text.size() > max_key_file_bytes) throw base::BadInput("it is larger than 1 MiB");
  FoundKeys found;
  if (text.find("-----BEGIN") != text.npos && text.find("\"kty\"") == text.npos) {
    read_pem(text, found);
  } else if (!text.empty()) {
    read_jwks(text, found);
  }
  if (found.keys.empty()) throw base::BadInput("no key can verify a token: " + found.passed_over);
  if (found.keys.size() > max_keys) {
    throw base::BadInput("it holds more than " + std::to_string(max_keys) + " keys");
  }
  return std::move(found.keys);
}

}  // namespace headgate::jwt

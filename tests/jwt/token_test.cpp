#include "headgate/jwt/token.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "headgate/base/error.hpp"
#include "jwt/samples.hpp"
#include "jwt/signing.hpp"

namespace headgate::jwt {
namespace {

using samples::signed_by_key_pair;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint32_t today = 1'700'000'000;
const std::vector<SigningKey> the_secret{{.material = "secret"}};

Fault fault_of(std::string_view token, const std::vector<SigningKey>& keys = the_secret,
               const Expectation& expected = {}) {
  return verify(token, keys, expected, today).fault;
}

std::string set_of(std::initializer_list<std::string_view> keys) {
  std::string text;
  for (const std::string_view key : keys) text.append(text.empty() ? "" : ",").append(key);
  return R"({"keys": [)" + text + "]}";
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result(text);
  for (size_t at = 0; (at = result.find(from, at)) != result.npos; at += to.size()) {
    result.replace(at, from.size(), to);
  }
  return result;
}

const std::string all_keys =
    set_of({signed_by_key_pair[0].jwk, signed_by_key_pair[1].jwk, signed_by_key_pair[2].jwk});

TEST(Token, EachAlgorithmVerifiesWithItsKeyInAnyForm) {
  for (const samples::Sample& sample : signed_by_key_pair) {
    for (const std::string_view text : {sample.jwk, sample.pem, std::string_view(all_keys)}) {
      const Verification result =
          verify(sample.token, parse_keys(text), {.claims = {"sub"}}, today);
      EXPECT_EQ(result.fault, Fault::none) << text;
      EXPECT_EQ(result.expires, 2'000'000'000U);
      EXPECT_THAT(result.claims, ElementsAre("ann"));
    }
  }
  EXPECT_EQ(fault_of(signed_by_key_pair[0].token, parse_keys(samples::rsa_in_pkcs1)), Fault::none);
  EXPECT_EQ(fault_of(signed_by_key_pair[1].token, parse_keys(samples::p256_certificate)),
            Fault::none);
  EXPECT_EQ(fault_of(samples::signed_by_secret), Fault::none);
  EXPECT_EQ(fault_of(samples::signed_by_secret, parse_keys(R"({"kty":"oct","k":"c2VjcmV0"})")),
            Fault::none);
}

TEST(Token, AnotherPayloadOrSignatureDoesNotVerify) {
  const std::vector<SigningKey> keys = parse_keys(all_keys);
  for (const samples::Sample& sample : signed_by_key_pair) {
    const std::string token(sample.token);
    const std::string message = token.substr(0, token.rfind('.') + 1);
    const std::string signature = token.substr(message.size());
    const std::string bobs_message =
        token.substr(0, token.find('.') + 1) + signing::base64url(R"({"sub":"bob"})") + '.';
    for (const std::string& forged :
         {bobs_message + signature, message, message + signature.substr(4),
          message + signature + "AAAA", message + std::string(signature.size(), 'A')}) {
      EXPECT_EQ(fault_of(forged, keys), Fault::bad_signature) << forged;
    }
  }
  EXPECT_EQ(fault_of(signing::token("{}", "guess")), Fault::unknown_key);
}

TEST(Token, ItCannotChooseItsAlgorithm) {
  for (const char* name : {"none", "None", "hs256", "HS512", ""}) {
    const std::string header = std::string(R"({"alg":")") + name + "\"}";
    EXPECT_EQ(fault_of(signing::base64url(header) + ".e30."), Fault::other_algorithm);
    EXPECT_EQ(fault_of(signing::token("{}", "secret", header)), Fault::other_algorithm);
  }
  for (const samples::Sample& sample : signed_by_key_pair) {
    const std::vector<SigningKey> keys = parse_keys(sample.pem);
    for (const std::string_view known : {sample.pem, std::string_view(keys[0].material), {""}}) {
      EXPECT_EQ(fault_of(signing::token("{}", known), keys), Fault::unknown_key);
    }
  }
}

TEST(Token, ItsKidPicksTheKey) {
  const std::vector<SigningKey> keys{{.id = "a", .material = "one"},
                                     {.id = "b", .material = "two"}};
  const auto by = [](const char* secret, const std::string& id) {
    return signing::token("{}", secret, R"({"alg":"HS256","kid":")" + id + "\"}");
  };
  EXPECT_EQ(fault_of(by("two", "b"), keys), Fault::none);
  EXPECT_EQ(fault_of(signing::token("{}", "two"), keys), Fault::none);
  EXPECT_EQ(fault_of(by("two", "a"), keys), Fault::bad_signature);
  EXPECT_EQ(fault_of(by("two", "c"), keys), Fault::unknown_key);
}

TEST(Token, TimeIssuerAndAudienceAreChecked) {
  for (const auto& [payload, fault] : std::initializer_list<std::pair<const char*, Fault>>{
           {R"({"iss":"i","aud":"a"})", Fault::none},
           {R"({"iss":"i","aud":["x",1,"a"],"exp":1700000001})", Fault::none},
           {R"({"iss":"i","aud":"a","exp":1e300})", Fault::none},
           {R"({"iss":"i","aud":"a","exp":1700000000})", Fault::expired},
           {R"({"iss":"i","aud":"a","exp":-1})", Fault::expired},
           {R"({"iss":"i","aud":"a","exp":"never"})", Fault::malformed},
           {R"({"iss":"I","aud":"a"})", Fault::other_issuer},
           {R"({"aud":"a"})", Fault::other_issuer},
           {R"({"iss":"i","aud":["ab"]})", Fault::other_audience},
           {R"({"iss":"i"})", Fault::other_audience},
           {"[]", Fault::malformed},
           {"{", Fault::malformed}}) {
    EXPECT_EQ(fault_of(signing::token(payload), the_secret, {"i", "a"}), fault) << payload;
  }
  EXPECT_EQ(fault_of(signing::token("{}", "secret", R"({"alg":"HS256","crit":["b64"]})")),
            Fault::malformed);
  for (const char* token : {"", "..", "a.b", "a.b.c.d", "*.*.*"})
    EXPECT_EQ(fault_of(token), Fault::malformed);
  EXPECT_EQ(fault_of(signing::token(std::string(12'000, '['))), Fault::malformed);
}

TEST(Token, AClaimIsNestedUnlessOneHasThatVeryName) {
  const std::string payload =
      R"({"a":{"b":"nested","c":42},"a.b":"whole","https://id.example/org":{"id":"\u00e9"},)"
      R"("on":true,"list":["x"],"nothing":null,"long":")" +
      std::string(max_claim_bytes + 1, 'x') + "\"}";
  const Expectation wanted{.claims = {"a.b", "a.c", "https://id.example/org.id", "on", "a", "list",
                                      "nothing", "long", "on.x"}};
  EXPECT_THAT(verify(signing::token(payload), the_secret, wanted, today).claims,
              ElementsAre("whole", "42", "\xc3\xa9", "true", "", "", "", "", ""));
}

TEST(KeyFile, AsPeopleSaveItGivesTheSameKeys) {
  const std::string pem = std::string(signed_by_key_pair[0].pem) + "A remark\n" +
                          std::string(signed_by_key_pair[2].pem);
  const std::string other_uses =
      set_of({R"({"kty":"RSA","use":"enc"})", signed_by_key_pair[0].jwk,
              R"({"kty":"RSA","alg":"PS256"})", R"({"kty":"new"})", signed_by_key_pair[2].jwk});
  for (const std::string& text :
       {pem, replaced(pem, "\n", "\r\n"), replaced(pem, "\n", " \n\n    "), "\xef\xbb\xbf" + pem,
        pem.substr(0, pem.size() - 1), other_uses, "\xef\xbb\xbf// A remark\r\n" + other_uses}) {
    const std::vector<SigningKey> keys = parse_keys(text);
    ASSERT_EQ(keys.size(), 2) << text;
    EXPECT_EQ(fault_of(signed_by_key_pair[0].token, keys), Fault::none);
    EXPECT_EQ(fault_of(signed_by_key_pair[2].token, keys), Fault::none);
  }
}

TEST(KeyFile, OneThatCannotServeIsRefusedWithTheCause) {
  const std::string pem(signed_by_key_pair[1].pem);
  std::string many;
  for (size_t count = 0; count <= max_keys; ++count) many += signed_by_key_pair[2].pem;
  for (const auto& [text, cause] : std::initializer_list<std::pair<std::string, const char*>>{
           {"", "holds no key"},
           {set_of({}), "holds no key"},
           {"\n<html>", "line 2 is neither JSON nor PEM"},
           {all_keys.substr(0, 500), "neither JSON nor PEM"},
           {"1e999", "too large"},
           {R"({"jwks_uri": "https://id.example/keys"})", "use its jwks_uri"},
           {set_of({R"({"kty":"RSA","e":"AQAB"})"}), "key 1 needs \"n\""},
           {set_of({R"({"kty":"EC","crv":"P-256","x":"AQ","y":"AQ"})"}), "key 1 is damaged"},
           {pem + pem.substr(0, 60), "PEM block 2 is damaged or cut short"},
           {replaced(pem, "PUBLIC", "PRIVATE"), "openssl pkey -pubout"},
           {std::string(samples::rsa_of_1024_bits), "2,048 bits"},
           {std::string(samples::p384), "P-256"},
           {many, "more than 100 keys"},
           {std::string(max_key_file_bytes + 1, ' '), "1 MiB"}}) {
    EXPECT_THAT([&input = text] { parse_keys(input); },
                testing::ThrowsMessage<base::BadInput>(HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace headgate::jwt

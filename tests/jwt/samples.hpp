#pragma once

#include <array>
#include <string_view>

// Made with PyJWT 2.6 and pyca/cryptography. The private keys were not kept.
namespace headgate::jwt::samples {

/// Each token has its algorithm as its `kid`, and says {"sub": "ann", "exp": 2000000000}.
struct Sample {
  std::string_view jwk;
  std::string_view pem;
  std::string_view token;
};

constexpr std::array<Sample, 3> signed_by_key_pair{{
    {"{\"kty\": \"RSA\", \"key_ops\": [\"verify\"], \"n\": \"tmsUE51CiEN7owXoBv-21SOrflnr7vWy"
     "2X_SdUeSLPwXKdykqtnfqamxrekIXa7nR3ql4sxOeVCQS2ssWOy5RaQlDgGpkB4dAqoejlHL4JZJ"
     "AtJmA1Op5cru20m1eAfdZNeOywOIm2_4zvlZhWLpH0B5mpMvQEyLm7W0FWJJZv7Os_odMczyXKsq"
     "RCYdSPJSwkguo5irB_0SxlwVBk38zNkjBbNEz7BK7FwMaC3h6EhYVSetJh_RBzd1T0Urde2llNAB"
     "P8EPrzQ5jQx_nmV9ZqCWsm_ntECg0j4fxkqkrfMKCj4amSOWp7ky8gT8GWDmMMrMR4IPZJT-4Qtc"
     "rqwn-w\", \"e\": \"AQAB\", \"kid\": \"RS256\"}",
     "-----BEGIN PUBLIC KEY-----\n"
     "MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEAtmsUE51CiEN7owXoBv+2\n"
     "1SOrflnr7vWy2X/SdUeSLPwXKdykqtnfqamxrekIXa7nR3ql4sxOeVCQS2ssWOy5\n"
     "RaQlDgGpkB4dAqoejlHL4JZJAtJmA1Op5cru20m1eAfdZNeOywOIm2/4zvlZhWLp\n"
     "H0B5mpMvQEyLm7W0FWJJZv7Os/odMczyXKsqRCYdSPJSwkguo5irB/0SxlwVBk38\n"
     "zNkjBbNEz7BK7FwMaC3h6EhYVSetJh/RBzd1T0Urde2llNABP8EPrzQ5jQx/nmV9\n"
     "ZqCWsm/ntECg0j4fxkqkrfMKCj4amSOWp7ky8gT8GWDmMMrMR4IPZJT+4Qtcrqwn\n"
     "+wIDAQAB\n"
     "-----END PUBLIC KEY-----\n",
     "eyJhbGciOiJSUzI1NiIsImtpZCI6IlJTMjU2IiwidHlwIjoiSldUIn0.eyJzdWIiOiJhbm4iLCJl"
     "eHAiOjIwMDAwMDAwMDB9.SuUhFPn5Vii8N852vdxpCb3SwWC8sip5T6TCC-HWf6eJWOWUNvdNL58"
     "uoCTXM2H8Ttz_vYHlSyUg84zx6THEtIa_KzMFtmuVl-5SvAX6-fYzfoGjM2IWJuH6p6yFDzIFapX"
     "sly2PnnApZBd-PLnHlWjd4c-I-3GeBpevF88yOmbXZI-Gl3CvpAX2eFRSodMF1v-Y5gGdr1aVPi_"
     "4PIDktsNkYcXT4P9JGvlYHld_HXUre8wJbBrJMVfX6jAfsbIwI6c9TtQ7WFdZFdqPpDQTj002rLb"
     "iv2IlJo4G0w5IqjMZjKWT9blT1Y8RLDBpFD5nl4WylAmNnRC8ghnNetQN3w"},
    {"{\"kty\": \"EC\", \"crv\": \"P-256\", \"x\": \"CBxBUK8-5sR79HDuu1b9uePgFmeRErdSk_2UNwdp"
     "rJo\", \"y\": \"LUX8rFOt-1WnT54XT3E7DeGm6E7l9b8zDZXlvci_nDg\", \"kid\": \"ES256\"}",
     "-----BEGIN PUBLIC KEY-----\n"
     "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAECBxBUK8+5sR79HDuu1b9uePgFmeR\n"
     "ErdSk/2UNwdprJotRfysU637VadPnhdPcTsN4aboTuX1vzMNleW9yL+cOA==\n"
     "-----END PUBLIC KEY-----\n",
     "eyJhbGciOiJFUzI1NiIsImtpZCI6IkVTMjU2IiwidHlwIjoiSldUIn0.eyJzdWIiOiJhbm4iLCJl"
     "eHAiOjIwMDAwMDAwMDB9.CcIy2vprVVsYM6p5DnS1aad0TR78RWwQxmOLen00JVeS6dDWuHP6A3C"
     "Yzq3HMDSDytJWpTHJcCcv2Npo-8lLDA"},
    {"{\"x\": \"770l1Jghdiatc06o_SPiD85-XH1YbLYPs4sht5es33Y\", \"kty\": \"OKP\", \"crv\": \"E"
     "d25519\", \"kid\": \"EdDSA\"}",
     "-----BEGIN PUBLIC KEY-----\n"
     "MCowBQYDK2VwAyEA770l1Jghdiatc06o/SPiD85+XH1YbLYPs4sht5es33Y=\n"
     "-----END PUBLIC KEY-----\n",
     "eyJhbGciOiJFZERTQSIsImtpZCI6IkVkRFNBIiwidHlwIjoiSldUIn0.eyJzdWIiOiJhbm4iLCJl"
     "eHAiOjIwMDAwMDAwMDB9.yaoPfPjRWYbN3_lYtJJk36rWmCPb2MROkzWfvjshx3HtVSipGSS0OnT"
     "WDrcoKVZ4G9dOUeNK-YaNI7lwSivMCA"},
}};

/// By the secret "secret", without a `kid`.
constexpr std::string_view signed_by_secret =
    "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJzdWIiOiJhbm4iLCJleHAiOjIwMDAwMDAwMDB"
    "9.6EyFi9X89aSqeIxqqqw3lhjAy-ZsogFExpuQs5jQLr0";

/// The same keys as above, in other forms.
constexpr std::string_view rsa_in_pkcs1 =
    "-----BEGIN RSA PUBLIC KEY-----\n"
    "MIIBCgKCAQEAtmsUE51CiEN7owXoBv+21SOrflnr7vWy2X/SdUeSLPwXKdykqtnf\n"
    "qamxrekIXa7nR3ql4sxOeVCQS2ssWOy5RaQlDgGpkB4dAqoejlHL4JZJAtJmA1Op\n"
    "5cru20m1eAfdZNeOywOIm2/4zvlZhWLpH0B5mpMvQEyLm7W0FWJJZv7Os/odMczy\n"
    "XKsqRCYdSPJSwkguo5irB/0SxlwVBk38zNkjBbNEz7BK7FwMaC3h6EhYVSetJh/R\n"
    "Bzd1T0Urde2llNABP8EPrzQ5jQx/nmV9ZqCWsm/ntECg0j4fxkqkrfMKCj4amSOW\n"
    "p7ky8gT8GWDmMMrMR4IPZJT+4Qtcrqwn+wIDAQAB\n"
    "-----END RSA PUBLIC KEY-----\n";
constexpr std::string_view p256_certificate =
    "-----BEGIN CERTIFICATE-----\n"
    "MIIBFjCBvaADAgECAgEBMAoGCCqGSM49BAMCMBUxEzARBgNVBAMMCmlkLmV4YW1w\n"
    "bGUwHhcNMjQwMTAxMDAwMDAwWhcNMjUwMTAxMDAwMDAwWjAVMRMwEQYDVQQDDApp\n"
    "ZC5leGFtcGxlMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAECBxBUK8+5sR79HDu\n"
    "u1b9uePgFmeRErdSk/2UNwdprJotRfysU637VadPnhdPcTsN4aboTuX1vzMNleW9\n"
    "yL+cODAKBggqhkjOPQQDAgNIADBFAiEAhfF3U9rjaVUOGLDh8Hw0zW7ffeVQKHgA\n"
    "XsHt6T2kvckCIF7oVkQuUgiK61HgqpKJmPlb7zetoABJH7eWSvRodxDb\n"
    "-----END CERTIFICATE-----\n";

/// Keys that no algorithm here takes.
constexpr std::string_view rsa_of_1024_bits =
    "-----BEGIN PUBLIC KEY-----\n"
    "MIGfMA0GCSqGSIb3DQEBAQUAA4GNADCBiQKBgQC/+TNkYs1Keqjyi/9iYXFk0Yrs\n"
    "JyjuaS99elQUI2RqIYG02NM67ECCzAjBPP4Wo86tzM57HKEO1vDLdDGFG+S2NfpR\n"
    "JV8wTaWcNyNJ1/+i23uh2hcgvY9o/keM3sID3wJt40uxa6YSDx2Ru/irr8lDYQD7\n"
    "wQx2s7wDWbObz/9UaQIDAQAB\n"
    "-----END PUBLIC KEY-----\n";
constexpr std::string_view p384 =
    "-----BEGIN PUBLIC KEY-----\n"
    "MHYwEAYHKoZIzj0CAQYFK4EEACIDYgAEgNJH5w+f+gZzr62nVkcXJnFTwlbs+cPe\n"
    "8MZdyJLpYnjgP3uqCmDVQQ4YD+rCT9CKt2dacVK8Oq3WCEJiLCemz0IVq8ekHntA\n"
    "sRsKzvKtoYCflcudVgkqd1wIJ11GnuFC\n"
    "-----END PUBLIC KEY-----\n";

}  // namespace headgate::jwt::samples

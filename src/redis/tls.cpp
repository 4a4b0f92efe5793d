#include "tls.hpp"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <new>
#include <system_error>
#include <utility>
#include <vector>

#include "headgate/base/address.hpp"
#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::redis {
namespace {

constexpr size_t max_names_shown = 4;

/// The first error is the cause; those after it name the callers.
std::string take_openssl_error() {
  const auto error = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
  const char* reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "the server closed the connection";
}

/// The names and addresses for which a certificate was issued.
std::string names_in(X509* certificate) {
  const std::unique_ptr<GENERAL_NAMES, decltype(&GENERAL_NAMES_free)> entries(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  std::vector<std::string> names;
  for (int i = 0; i < sk_GENERAL_NAME_num(entries.get()) && names.size() < max_names_shown; ++i) {
    int type = 0;
    const auto* value = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(entries.get(), i), &type));
    if (type != GEN_DNS && type != GEN_IPADD) continue;
    const std::span bytes(ASN1_STRING_get0_data(value), ASN1_STRING_length(value));
    if (type == GEN_DNS) {
      names.push_back(base::printable(base::as_text(bytes).substr(0, 253)));
    } else if (bytes.size() == 4) {
      names.push_back(base::to_string(base::Address::v4(base::load_be32(bytes.data()))));
    } else if (bytes.size() == 16) {
      names.push_back(base::to_string(base::Address::v6(bytes.data())));
    }
  }
  return names.empty() ? "another name" : fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

TlsSession::TlsSession(SSL_CTX& context, std::string name)
    : ssl_(SSL_new(&context), SSL_free), name_(std::move(name)) {
  if (!ssl_) throw std::bad_alloc();
  SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_connect_state(ssl_.get());
  X509_VERIFY_PARAM* checks = SSL_get0_param(ssl_.get());
  X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (X509_VERIFY_PARAM_set1_ip_asc(checks, name_.c_str()) == 1) return;
  // SNI carries only host names, without a final dot (RFC 6066 §3).
  if (name_.ends_with('.')) name_.pop_back();
  // An empty name would turn the check off.
  if (name_.empty() || X509_VERIFY_PARAM_set1_host(checks, name_.data(), name_.size()) != 1 ||
      SSL_set_tlsext_host_name(ssl_.get(), name_.c_str()) != 1) {
    throw base::Failure("TLS: \"" + base::printable(name_) + "\" is no host name");
  }
}

bool TlsSession::established() const { return SSL_is_init_finished(ssl_.get()) == 1; }

std::optional<std::string> TlsSession::decrypt(std::string_view received, std::string& plain) {
  ERR_clear_error();
  BIO_write(SSL_get_rbio(ssl_.get()), received.data(), static_cast<int>(received.size()));
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  int size = 0;
  while ((size = SSL_read(ssl_.get(), record.data(), record.size())) > 0) {
    plain.append(record.data(), size);
  }
  if (SSL_get_error(ssl_.get(), size) == SSL_ERROR_WANT_READ) return std::nullopt;
  return describe_failure();
}

void TlsSession::encrypt(std::string_view plain) {
  size_t written = 0;
  // A memory BIO takes everything. A session that has failed says so at the next read.
  if (!plain.empty()) SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &written);
}

void TlsSession::take_output(std::string& out) {
  BIO* output = SSL_get_wbio(ssl_.get());
  const size_t size = BIO_ctrl_pending(output);
  out.resize(out.size() + size);
  BIO_read(output, out.data() + out.size() - size, static_cast<int>(size));
}

std::string TlsSession::describe_failure() const {
  const long verdict = SSL_get_verify_result(ssl_.get());
  const int reason = ERR_GET_REASON(ERR_peek_error());
  const std::string text = take_openssl_error();
  if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH) {
    return fmt::format("TLS: the server's certificate is for {}, not for {}",
                       names_in(sk_X509_value(SSL_get_peer_cert_chain(ssl_.get()), 0)),
                       base::printable(name_));
  }
  if (verdict == X509_V_ERR_CERT_HAS_EXPIRED) return "TLS: the server's certificate has expired";
  if (verdict == X509_V_ERR_CERT_NOT_YET_VALID) {
    return "TLS: the server's certificate is not yet valid";
  }
  if (verdict != X509_V_OK) {
    return fmt::format("TLS: the server's certificate is not trusted ({})",
                       X509_verify_cert_error_string(verdict));
  }
  // Before TLS 1.3, a missing client certificate draws the general alert.
  const bool was_asked = SSL_get0_peer_CA_list(ssl_.get()) != nullptr;
  if (reason == SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED ||
      (reason == SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE && was_asked)) {
    return "TLS: the server requires a client certificate";
  }
  if (reason == SSL_R_TLSV1_ALERT_UNKNOWN_CA || text.find("certificate") != std::string::npos) {
    return "TLS: the server refuses the client certificate (" + text + ')';
  }
  return reason == 0 ? text : "TLS: " + text;
}

TlsContext::TlsContext(config::Redis::Tls settings)
    : settings_(std::move(settings)), context_(nullptr, SSL_CTX_free) {}

TlsSession TlsContext::start_session(const std::string& host) {
  std::error_code shows_on_loading;
  const auto version_of = [&](const std::string& file) {
    return std::filesystem::last_write_time(file, shows_on_loading);
  };
  const std::array versions{version_of(settings_.ca), version_of(settings_.cert),
                            version_of(settings_.key)};
  if (!context_ || versions != loaded_versions_) {
    load();
    loaded_versions_ = versions;
  }
  return {*context_, settings_.server_name.empty() ? host : settings_.server_name};
}

void TlsContext::load() {
  ERR_clear_error();
  decltype(context_) fresh(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (!fresh) throw base::Failure("TLS: " + take_openssl_error());
  SSL_CTX* context = fresh.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  // OpenSSL would ask at the terminal for the passphrase of an encrypted key.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });

  const auto require = [](int result, const char* setting, const std::string& file) {
    if (result == 1) return;
    throw base::Failure(fmt::format("redis.tls.{}: cannot use {} ({})", setting,
                                    base::printable(file), take_openssl_error()));
  };
  if (settings_.ca.empty()) {
    require(SSL_CTX_set_default_verify_paths(context), "ca", "the system's CAs");
  } else {
    require(SSL_CTX_load_verify_file(context, settings_.ca.c_str()), "ca", settings_.ca);
    // Managed services often hand out an intermediate CA, or the server's own certificate.
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  }
  if (!settings_.cert.empty()) {
    require(SSL_CTX_use_certificate_chain_file(context, settings_.cert.c_str()), "cert",
            settings_.cert);
    require(SSL_CTX_use_PrivateKey_file(context, settings_.key.c_str(), SSL_FILETYPE_PEM), "key",
            settings_.key);
    require(SSL_CTX_check_private_key(context), "key", settings_.key);
  }
  context_ = std::move(fresh);
}

}  // namespace headgate::redis

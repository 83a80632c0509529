#include "storage/remote/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <mutex>

#include "base/errors.h"
#include "host/environment.h"
#include "host/per_process.h"
#include "storage/read_watch.h"
#include "storage/remote/library_gate.h"
#include "storage/storage.h"
#include "storage/url.h"
#include "text/text.h"

namespace stoker {
namespace {

constexpr std::size_t kLargestBody = 32 << 20;
constexpr std::size_t kMostHeaders = 256;

/// A request that brings no byte for this long is made again. Later attempts are more patient, so
/// that a server which is merely slow gets its turn.
Duration silence_allowed(const HttpRequest& request, const Attempt& attempt) {
  return Duration(request.is_local_service ? 1 << std::min(attempt.number, 2)
                                           : 2 << std::min(attempt.number, 4));
}

class Unverified final : public ReadError {
 public:
  using ReadError::ReadError;
};

/// libcurl keeps the open socket in the multi handle.
struct Connection {
  Connection() {
    if (easy == nullptr || multi == nullptr) throw std::bad_alloc();
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() {
    const InLibraries inside;
    curl_easy_cleanup(easy);
    curl_multi_cleanup(multi);
  }

  CURL* easy = curl_easy_init();
  CURLM* multi = curl_multi_init();
};

class IdleConnections {
 public:
  /// A new one takes the place of an idle one, so that their number does not grow.
  std::unique_ptr<Connection> take(bool must_be_new) {
    const InLibraries inside;
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return std::make_unique<Connection>();
    std::unique_ptr<Connection> connection = std::move(idle_.back());
    idle_.pop_back();
    return must_be_new ? std::make_unique<Connection>() : std::move(connection);
  }
  void put_back(std::unique_ptr<Connection> connection) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(connection));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

class Transfer {
 public:
  Transfer(Connection& connection, const HttpRequest& request)
      : connection_(connection), request_(request) {
    const InLibraries inside;
    set_options();
    curl_multi_add_handle(connection_.multi, connection_.easy);
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() {
    const InLibraries inside;
    curl_multi_remove_handle(connection_.multi, connection_.easy);
    curl_easy_reset(connection_.easy);
  }

  HttpReply run(const Attempt& attempt) {
    const Duration patience = silence_allowed(request_, attempt);
    while (advance() && !has_enough()) {
      if (Clock::now() - last_sign_ > patience) {
        throw TransientFailure(cat(Url(request_.url).host, " has sent nothing for ",
                                   patience.count(), " s; check the network and the server"));
      }
      attempt.check();
      curl_multi_wait(connection_.multi, nullptr, 0, kCheckInterval.count(), nullptr);
    }
    if (thrown_) std::rethrow_exception(thrown_);
    if (result_ != CURLE_OK) fail();
    see_headers();  // if there was no body
    char* redirect = nullptr;
    curl_easy_getinfo(connection_.easy, CURLINFO_REDIRECT_URL, &redirect);
    if (redirect != nullptr) reply_.redirect = redirect;
    return std::move(reply_);
  }

 private:
  bool has_enough() const { return request_.wants_no_body && reply_.is_success(); }

  void set_options() {
    for (const std::string& header : request_.headers) {
      if (header.find_first_of("\r\n") != std::string::npos)
        throw ReadError("a token or a key holds a line break; remove that");
      headers_.reset(curl_slist_append(headers_.release(), header.c_str()));
    }
    const auto set = [&](CURLoption option, auto value) {
      curl_easy_setopt(connection_.easy, option, value);
    };
    set(CURLOPT_URL, request_.url.c_str());
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_HTTPHEADER, headers_.get());
    if (request_.method != "GET") {
      set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
      set(CURLOPT_POSTFIELDS, request_.body.c_str());
    }
    // HTTP/2 would put all requests on one connection, whose rate a store limits.
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_USERAGENT, "stoker/" STOKER_VERSION);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_BUFFERSIZE, 512L << 10);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    if (request_.is_local_service || Url(request_.url).is_loopback()) set(CURLOPT_NOPROXY, "*");
    const Trust& trust = request_.trust;
    if (!trust.file.empty() || !trust.folder.empty()) {
      for (const CURLoption option : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO})
        set(option, trust.file.empty() ? nullptr : trust.file.c_str());
      for (const CURLoption option : {CURLOPT_CAPATH, CURLOPT_PROXY_CAPATH})
        set(option, trust.folder.empty() ? nullptr : trust.folder.c_str());
    }
    set(CURLOPT_HEADERFUNCTION, call<&Transfer::take_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, call<&Transfer::take_body>);
    set(CURLOPT_WRITEDATA, this);
  }

  /// No exception may pass through libcurl.
  template <void (Transfer::*Take)(std::string_view)>
  static std::size_t call(char* data, std::size_t /*one*/, std::size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      (transfer.*Take)({data, size});
      transfer.last_sign_ = Clock::now();
      return size;
    } catch (...) {
      transfer.thrown_ = std::current_exception();
      return 0;
    }
  }

  void take_header(std::string_view line) {
    if (line.starts_with("HTTP/")) reply_.headers.clear();
    const std::size_t colon = line.find(':');
    if (colon != std::string_view::npos && reply_.headers.size() < kMostHeaders)
      reply_.headers[lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }

  void see_headers() {
    if (reply_.status != 0) return;
    curl_easy_getinfo(connection_.easy, CURLINFO_RESPONSE_CODE, &reply_.status);
    if (reply_.is_success() && request_.on_success) receiver_ = request_.on_success(reply_);
  }

  void take_body(std::string_view bytes) {
    see_headers();
    if (has_enough()) return;
    if (receiver_ == nullptr) {
      if (reply_.body.size() > kLargestBody)
        throw ReadError("the server's reply has no end; check the address");
      reply_.body += bytes;
      return;
    }
    while (!bytes.empty()) {
      const std::span<std::uint8_t> room = receiver_->room();
      if (room.empty()) throw ReadError("the server sent more than was asked for; check it");
      const std::size_t count = std::min(room.size(), bytes.size());
      std::memcpy(room.data(), bytes.data(), count);
      receiver_->filled(count);
      bytes.remove_prefix(count);
    }
  }

  /// Does what can be done without waiting. Returns false when the transfer has ended.
  bool advance() {
    const InLibraries inside;
    int count = 0;
    if (curl_multi_perform(connection_.multi, &count) != CURLM_OK) throw std::bad_alloc();
    const CURLMsg* message = curl_multi_info_read(connection_.multi, &count);
    if (message == nullptr) return true;
    result_ = message->data.result;
    return false;
  }

  [[noreturn]] void fail() const {
    const std::string cause = cat(Url(request_.url).host, ": ", curl_easy_strerror(result_));
    switch (result_) {
      case CURLE_PEER_FAILED_VERIFICATION:
      case CURLE_SSL_CACERT_BADFILE:
        throw Unverified(cat("cannot verify the certificate of ", cause,
                             "; name a file with its authority's certificate in SSL_CERT_FILE"));
      case CURLE_URL_MALFORMAT:
      case CURLE_UNSUPPORTED_PROTOCOL: throw ReadError(cause + "; check the URL");
      default: throw TransientFailure(cause + "; check the address, the network and the server");
    }
  }

  Connection& connection_;
  const HttpRequest& request_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  HttpReply reply_;
  Receiver* receiver_ = nullptr;
  Clock::time_point last_sign_ = Clock::now();
  CURLcode result_ = CURLE_OK;
  std::exception_ptr thrown_;
};

HttpReply send_once(const HttpRequest& request, const Attempt& attempt) {
  // After one failure, all idle connections may be dead, and the host may have a new address.
  auto& idle = of_this_process<IdleConnections>();
  std::unique_ptr<Connection> connection = idle.take(attempt.number > 0);
  HttpReply reply = Transfer(*connection, request).run(attempt);
  idle.put_back(std::move(connection));
  return reply;
}

/// The seconds that Retry-After names, or else the `t` of a RateLimit that has been reached.
Duration asked_pause(const HttpReply& reply) {
  if (const auto seconds = parse_number(reply.header("retry-after"))) return Duration(*seconds);
  const std::string limit = reply.status == 429 ? reply.header("ratelimit") : "";
  for (const std::string_view word : words(limit, ";, ")) {
    if (word.starts_with("t=")) return Duration(parse_number(word.substr(2)).value_or(0));
  }
  return {};
}

}  // namespace

Trust Trust::from_environment() {
  Trust trust{"", variable("SSL_CERT_DIR").value_or("")};
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    if (trust.file.empty()) trust.file = variable(name).value_or("");
  }
  if (!trust.file.empty() || !trust.folder.empty()) return trust;
  // The paths that libcurl was built with are of no use in a wheel. Debian's and SUSE's folder
  // comes first, since each new connection would have to parse the whole of a file.
  std::error_code absent;
  for (const char* file : {"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/certs/ca-certificates.crt",
                           "/etc/ssl/cert.pem"}) {
    if (trust.file.empty() && fs::exists(file, absent)) trust.file = file;
  }
  for (fs::directory_iterator it("/etc/ssl/certs", absent); it != fs::directory_iterator();
       it.increment(absent)) {
    if (it->path().extension() == ".0") return {"", "/etc/ssl/certs", trust.file};
  }
  return trust;
}

std::string HttpReply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpReply send(const HttpRequest& request, const Attempt& attempt) {
  // Writing to a closed connection must not end the process. Only Stoker's own threads come here.
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);

  const Trust& trust = request.trust;
  if (trust.second_choice.empty()) return send_once(request, attempt);
  static std::atomic<bool> is_folder_enough = true;
  try {
    if (is_folder_enough) return send_once(request, attempt);
  } catch (const Unverified&) {
    is_folder_enough = false;
  }
  HttpRequest with_both = request;
  with_both.trust.file = trust.second_choice;
  return send_once(with_both, attempt);
}

void throw_if_transient(const HttpReply& reply) {
  const bool is_transient = reply.status == 408 || reply.status == 429 ||
                            (reply.status >= 500 && reply.status != 501 && reply.status != 505);
  if (!is_transient) return;
  throw TransientFailure(cat("the server answers with status ", reply.status, "; try again later"),
                         asked_pause(reply));
}

}  // namespace stoker

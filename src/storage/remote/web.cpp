// The back end for https:// and http:// URLs.
//
// Hugging Face and others redirect to a signed URL on another host, and limit how often they do.
// So the URL that a redirect led to is used again until it fails. Hugging Face signs a request's
// range into that URL, so the next one is asked for without a range.

#include <mutex>
#include <thread>

#include "host/environment.h"
#include "host/per_process.h"
#include "storage/file.h"
#include "storage/remote/http_file.h"
#include "storage/url.h"
#include "text/text.h"

namespace stoker {
namespace {

constexpr int kMostRedirects = 10;
/// After these, the first server is asked again, since it may know a better mirror.
constexpr int kAttemptsAtTarget = 2;

bool is_on_server(const Url& url, const std::string& server) {
  return is_web_url(server) && Url(server).origin() == url.origin();
}

/// The token that `hf auth login` has stored, unless Hugging Face's own client would not send it.
std::optional<std::string> stored_hub_token() {
  const fs::path cache =
      variable("XDG_CACHE_HOME").value_or(variable("HOME").value_or("") + "/.cache");
  const fs::path home = variable("HF_HOME").value_or(cache / "huggingface");
  const fs::path file = variable("HF_TOKEN_PATH").value_or(home / "token");
  const std::string is_off = lower(variable("HF_HUB_DISABLE_IMPLICIT_TOKEN").value_or("0"));
  std::error_code absent;
  if (is_among(is_off, "1 on yes true") || !fs::is_regular_file(file, absent)) return std::nullopt;
  return std::string(trim(read_text(file)));
}

/// A token from the environment goes only to the server that it is for.
std::string token_for(const Url& url, const StorageOptions& options) {
  if (!options.bearer_token.empty()) return options.bearer_token;
  const bool is_hub = is_on_server(url, variable("HF_ENDPOINT").value_or("https://huggingface.co"));
  if (const auto token = is_hub ? variable("HF_TOKEN") : std::nullopt) return *token;
  const auto token = variable("STOKER_BEARER_TOKEN");
  const std::string server = variable("STOKER_BEARER_ORIGIN").value_or("");
  if (token && !is_web_url(server)) {
    throw UsageError(options.name +
                     ": STOKER_BEARER_TOKEN is set, but not the server that it is for; set "
                     "STOKER_BEARER_ORIGIN to that, as in https://example.org, or unset the token");
  }
  if (token && is_on_server(url, server)) return *token;
  const bool is_private = url.scheme == "https" || url.is_loopback();
  return is_hub && is_private ? stored_hub_token().value_or("") : "";
}

class WebResource final : public HttpResource {
 public:
  WebResource(Url url, const StorageOptions& options)
      : url_(std::move(url)), token_(token_for(url_, options)) {
    if (!token_.empty() && url_.scheme != "https" && !url_.is_loopback()) {
      throw UsageError(options.name +
                       ": a bearer token would travel unencrypted; use https://, or no token");
    }
    // A name may be given as a browser shows it.
    url_.path = percent_encoded(url_.path, "/%!$&'()*+,;=:@");
  }

  std::string identity() const override { return url_.identity(); }

  HttpReply get(HttpRequest request, const std::string& tag,
                const Attempt& attempt) const override {
    request.trust = trust_;
    if (const auto known = attempt.number < kAttemptsAtTarget ? known_target() : std::nullopt) {
      HttpReply reply = send_to(*known, request, attempt);
      if (reply.status == 403) reply = send_to(target_after(*known, attempt), request, attempt);
      throw_if_transient(reply);
      if (reply.is_success()) return reply;
    } else if (!tag.empty() && !is_redirected_) {
      request.headers.push_back("If-Match: " + tag);
    }
    return follow_redirects(request, attempt);
  }

 private:
  struct Target {
    std::mutex mutex;
    std::mutex renewal;
    std::optional<Url> url;
  };

  std::optional<Url> known_target() const {
    const std::lock_guard lock(target_->mutex);
    return target_->url;
  }

  /// One thread asks for it, and the others that were refused take what it gets.
  Url target_after(const Url& refused, const Attempt& attempt) const {
    std::unique_lock lock(target_->renewal, std::defer_lock);
    while (!lock.try_lock()) {
      attempt.check();
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    if (known_target().value_or(refused).text() == refused.text())
      follow_redirects({.trust = trust_, .wants_no_body = true}, attempt);
    return known_target().value_or(url_);
  }

  HttpReply send_to(const Url& url, HttpRequest request, const Attempt& attempt) const {
    request.url = url.text();
    if (!token_.empty() && url.origin() == url_.origin())
      request.headers.push_back("Authorization: Bearer " + token_);
    return send(request, attempt);
  }

  HttpReply follow_redirects(const HttpRequest& request, const Attempt& attempt) const {
    Url url = url_;
    for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
      HttpReply reply = send_to(url, request, attempt);
      throw_if_transient(reply);
      if (!reply.redirect.empty()) {
        url = checked_target(url, reply.redirect);
        is_redirected_ = true;
        continue;
      }
      if (!reply.is_success() && reply.status != 404 && reply.status != 412 && reply.status != 416)
        fail(reply.status, url, redirects > 0);
      const std::lock_guard lock(target_->mutex);
      target_->url = redirects > 0 ? std::optional(url) : std::nullopt;
      return reply;
    }
    throw ReadError("the server's redirects have no end; check the URL");
  }

  static Url checked_target(const Url& from, const std::string& to) {
    if (!is_web_url(to) || (from.scheme == "https" && Url(to).scheme != "https")) {
      throw ReadError(
          "the server redirects to an address that is not https://, which is not followed; if you "
          "trust that address, open it directly");
    }
    return Url(to);
  }

  [[noreturn]] void fail(long status, const Url& url, bool was_redirected) const {
    const std::string cause = cat(url.host, " answers with status ", status);
    if (status != 401 && status != 403) throw ReadError(cause + "; check the URL");
    // The signature that a redirect has just given may have been about to expire.
    if (was_redirected && url.origin() != url_.origin())
      throw TransientFailure(cause + " after a redirect; check the server");
    if (!token_.empty()) throw ReadError(cause + "; check the bearer token and its rights");
    if (!url_.query.empty()) throw ReadError(cause + "; if the URL is signed, sign it again");
    throw ReadError(cat(cause, "; set STOKER_BEARER_TOKEN with STOKER_BEARER_ORIGIN=",
                        url_.origin(), ", or HF_TOKEN for Hugging Face"));
  }

  Url url_;
  const std::string token_;
  const Trust trust_ = Trust::from_environment();
  PerProcess<Target> target_;
  /// A server that redirects need not know the ETag that its target gives.
  mutable std::atomic<bool> is_redirected_ = false;
};

std::unique_ptr<RandomAccessFile> open_on_web(const fs::path& path, const StorageOptions& options) {
  return open_http_file(std::make_shared<const WebResource>(Url(path.native()), options), options);
}

}  // namespace

constexpr StorageBackEnd kWebStorage{is_web_url, open_on_web};

}  // namespace stoker

#include "storage/remote/s3_bucket.h"

#include <curl/curl.h>

#include <algorithm>
#include <pugixml.hpp>

#include "base/errors.h"
#include "storage/remote/aws_credentials.h"
#include "storage/storage.h"
#include "text/text.h"

namespace stoker {
namespace {

/// A request is corrected this often: for its region, for the clock, and for new keys.
constexpr int kMostCorrections = 4;

bool is_of_old_keys(const std::string& code) {
  return code == "ExpiredToken" || code == "TokenRefreshRequired" || code == "InvalidToken";
}

[[noreturn]] void fail_in_bucket(const HttpReply& reply, const std::string& code, bool has_keys) {
  const std::string cause =
      cat("the store answers with status ", reply.status, code.empty() ? "" : " (" + code + ")");
  if (is_of_old_keys(code)) throw TransientFailure(cause + "; renew the keys");
  if (code == "RequestTimeout") throw TransientFailure(cause + "; check the network");
  if (code == "NoSuchBucket") throw ReadError(cause + "; check the bucket's name and the endpoint");
  if (code == "InvalidAccessKeyId" || code == "SignatureDoesNotMatch")
    throw ReadError(cause + "; check the access key, its secret and the endpoint");
  if (reply.status != 401 && reply.status != 403)
    throw ReadError(cause + "; check the bucket's name, AWS_ENDPOINT_URL and AWS_REGION");
  if (has_keys) {
    throw ReadError(cause +
                    "; check the name, that the keys allow s3:GetObject and s3:ListBucket, and "
                    "that the bucket is not one whose requester pays");
  }
  throw ReadError(cause +
                  ", and no credentials were found; set AWS_ACCESS_KEY_ID and "
                  "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. If AWS's tools do find some, as in a "
                  "container on EC2 with a hop limit of 1, use a profile with `credential_process "
                  "= aws configure export-credentials --profile default`");
}

/// In a listing's encoding, a plus sign stands for a space.
std::string decoded_key(std::string key) {
  std::ranges::replace(key, '+', ' ');
  int length = 0;
  const std::unique_ptr<char, void (*)(void*)> plain(
      curl_easy_unescape(nullptr, key.c_str(), 0, &length), curl_free);
  if (!plain) throw std::bad_alloc();
  return {plain.get(), static_cast<std::size_t>(length)};
}

/// Each page has its own attempts, since a long listing would seldom have no failure at all.
pugi::xml_document listing_page(const S3Bucket& bucket, const std::string& query,
                                Duration retry_time, const Attempt& of_listing) {
  pugi::xml_document page;
  const auto fetch = [&](const Attempt& attempt) {
    if (!page.load_string(bucket.get("", query, {}, attempt).body.c_str()) ||
        !page.child("ListBucketResult")) {
      throw TransientFailure("the store's reply is no listing; check the endpoint");
    }
  };
  try {
    with_retries({retry_time, of_listing.check, [](const std::string& /*any*/) {}}, fetch);
  } catch (const TransientFailure& failure) {
    throw ReadError(failure.what());
  }
  return page;
}

}  // namespace

S3Bucket::S3Bucket(const Url& url) : name_(url.host) {
  if (!url.user.empty())
    throw BadData(
        "keys cannot be part of the URL; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  if (name_.empty() || percent_encoded(name_) != name_)
    throw BadData("it names no bucket; write s3://BUCKET/KEY, and any host in AWS_ENDPOINT_URL");
  if (name_.ends_with("--x-s3"))
    throw BadData("a directory bucket of S3 Express cannot be read; copy it to a general bucket");
  const AwsProfile profile = environment_.read_profile();
  hosts_ = environment_.hosts(profile);
  endpoint_ = environment_.endpoint(profile, "s3");
  given_region_ = environment_.region(profile);
  trust_ = environment_.trust(profile);
  // AWS's certificates do not cover a name with dots.
  const bool suits_host = name_.find_first_of("._") == std::string::npos && lower(name_) == name_;
  const auto style = environment_.setting(profile, "", "s3.addressing_style");
  is_in_host_name_ = style == "virtual" || (style != "path" && !endpoint_ && suits_host);
}

std::string S3Bucket::region() const {
  const std::lock_guard lock(region_->mutex);
  return region_->learned.empty() ? given_region_ : region_->learned;
}

Url S3Bucket::url_of(const std::string& key, const std::string& region) const {
  Url url(endpoint_.value_or(hosts_.of_s3(region)));
  if (is_in_host_name_) {
    url.host = name_ + "." + url.host;
  } else {
    url.path += "/" + name_;
  }
  url.path += "/" + percent_encoded(key, "/");
  return url;
}

bool S3Bucket::learn_from(const HttpReply& reply, const std::string& code,
                          const std::string& used_region) const {
  if (code == "RequestTimeTooSkewed") {
    const std::time_t there = curl_getdate(reply.header("date").c_str(), nullptr);
    if (there > 0) clock_error_ = there - std::time(nullptr);
    return there > 0;
  }
  std::string region = reply.header("x-amz-bucket-region");
  if (region.empty()) region = word_in_error(reply, "Region");
  if (!is_region_name(region) || region == used_region) return false;
  const std::lock_guard lock(region_->mutex);
  region_->learned = region;
  return true;
}

HttpReply S3Bucket::get(const std::string& key, const std::string& query,
                        const HttpRequest& request, const Attempt& attempt) const {
  AwsCredentials& credentials = AwsCredentials::of(environment_);
  for (int corrections = 0;; ++corrections) {
    const AwsCredentials::Keys keys = credentials.get(attempt);
    const std::string used_region = region();
    Url url = url_of(key, used_region);
    url.query = query;
    HttpRequest whole = request;
    whole.url = url.text();
    whole.trust = trust_;
    if (keys) {
      const std::time_t now = std::time(nullptr) + clock_error_;
      std::ranges::move(s3_signature_headers(url, *keys, used_region, now),
                        std::back_inserter(whole.headers));
    }
    HttpReply reply = send(whole, attempt);
    throw_if_transient(reply);
    if (reply.is_success() || reply.status == 412 || reply.status == 416) return reply;
    const std::string code = word_in_error(reply, "Code");
    if (reply.status == 404 && code != "NoSuchBucket") return reply;
    if (corrections < kMostCorrections && learn_from(reply, code, used_region)) continue;

    // The files may hold new keys by now, and not all stores say that keys have expired.
    if (reply.status / 100 == 4) credentials.reject(keys);
    const AwsCredentials::Keys newer = credentials.get(attempt);
    const bool are_new =
        newer && (!keys || newer->id != keys->id || newer->secret != keys->secret ||
                  newer->session_token != keys->session_token);
    if (corrections == kMostCorrections || !are_new) fail_in_bucket(reply, code, keys != nullptr);
  }
}

std::vector<std::string> S3Bucket::list(const std::string& folder, const std::string& start,
                                        Duration retry_time, const Attempt& attempt) const {
  std::vector<std::string> names;
  for (std::string token;;) {
    const std::string query =
        cat(token.empty() ? "" : "continuation-token=" + percent_encoded(token) + "&",
            "delimiter=%2F&encoding-type=url&list-type=2&prefix=", percent_encoded(folder + start));
    const pugi::xml_document page = listing_page(*this, query, retry_time, attempt);
    const pugi::xml_node result = page.child("ListBucketResult");
    const bool is_encoded = std::string_view(result.child_value("EncodingType")) == "url";
    for (const auto& [list, field] : {std::pair("Contents", "Key"), {"CommonPrefixes", "Prefix"}}) {
      for (const pugi::xml_node entry : result.children(list)) {
        const std::string key = entry.child_value(field);
        const std::string plain = is_encoded ? decoded_key(key) : key;
        if (plain.starts_with(folder)) names.push_back(plain.substr(folder.size()));
      }
    }
    if (!result.child("IsTruncated").text().as_bool()) return names;
    const std::string next = result.child_value("NextContinuationToken");
    if (next.empty() || next == token)
      throw ReadError("the store's listing breaks off; name the parts with a numbered pattern");
    token = next;
  }
}

}  // namespace stoker

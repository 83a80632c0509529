#pragma once

#include <atomic>
#include <mutex>

#include "host/per_process.h"
#include "storage/remote/aws_settings.h"
#include "storage/url.h"

namespace stoker {

/// Sends signed requests to one bucket of S3, or of a store like it. It learns the bucket's region
/// and the error of this machine's clock from the replies. Thread-safe.
class S3Bucket {
 public:
  /// Takes the endpoint and the credentials from the environment as it is now.
  explicit S3Bucket(const Url& url);

  /// `key` is plain text, and `query` sorted and encoded. Returns a reply with a status of 2xx,
  /// 404, 412 or 416, and throws for others.
  HttpReply get(const std::string& key, const std::string& query, const HttpRequest& request,
                const Attempt& attempt) const;
  /// As StorageBackEnd::list. Each page is tried for `retry_time`.
  std::vector<std::string> list(const std::string& folder, const std::string& start,
                                Duration retry_time, const Attempt& attempt) const;
  /// Tells the bucket from every other.
  std::string identity() const { return endpoint_.value_or("aws") + "/" + name_; }

 private:
  struct Region {
    std::mutex mutex;
    std::string learned;
  };

  std::string region() const;
  Url url_of(const std::string& key, const std::string& region) const;
  /// Returns true if the reply shows what to change in the request.
  bool learn_from(const HttpReply& reply, const std::string& code,
                  const std::string& used_region) const;

  const std::string name_;
  const AwsEnvironment environment_;
  std::optional<std::string> endpoint_;
  AwsHosts hosts_;
  bool is_in_host_name_ = false;
  std::string given_region_;
  Trust trust_;
  PerProcess<Region> region_;
  mutable std::atomic<std::time_t> clock_error_ = 0;
};

}  // namespace stoker

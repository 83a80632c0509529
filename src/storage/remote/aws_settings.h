#pragma once

// What the environment and the files in ~/.aws say, as AWS's own tools read them.

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "storage/remote/http.h"

namespace stoker {

using AwsProfile = std::map<std::string, std::string>;

/// Returns the settings of one section, such as "profile work", of a file's text. A setting under
/// another, such as `endpoint_url` under `s3`, is named "s3.endpoint_url".
std::optional<AwsProfile> parse_aws_section(std::string_view text, std::string_view section);

/// Gives the URLs of AWS's own services in a region.
struct AwsHosts {
  bool fips = false;
  bool dual_stack = false;

  std::string of_s3(const std::string& region) const;
  std::string of_sts(const std::string& region) const;
};

/// The environment as it was when a dataset was opened, since it may be set for another store
/// later.
class AwsEnvironment {
 public:
  AwsEnvironment();
  auto operator<=>(const AwsEnvironment&) const = default;

  std::optional<std::string> get(const std::string& name) const;
  std::string profile_name() const;
  /// Reads the two files as they are now. The credentials file's settings win.
  AwsProfile read_profile() const;

  /// These take what read_profile() gave. An environment's variable comes before its setting.
  std::optional<std::string> setting(const AwsProfile& profile, const std::string& variable,
                                     const std::string& name) const;
  std::string region(const AwsProfile& profile) const;
  /// `service` is "s3" or "sts". Returns nothing if AWS's own is meant.
  std::optional<std::string> endpoint(const AwsProfile& profile, const std::string& service) const;
  AwsHosts hosts(const AwsProfile& profile) const;
  Trust trust(const AwsProfile& profile) const;

 private:
  std::optional<AwsProfile> read_section(const char* variable, const char* usual_name,
                                         const std::string& section) const;

  std::map<std::string, std::string> variables_;
};

/// An element of an error's XML. Only short words are taken, as the rest may repeat the request.
std::string word_in_error(const HttpReply& reply, const char* name);
/// Whether the text can be a region, and so part of a host's name.
bool is_region_name(std::string_view text);

}  // namespace stoker

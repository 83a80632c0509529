#include "storage/remote/aws_settings.h"

#include <unistd.h>

#include <algorithm>
#include <pugixml.hpp>

#include "storage/file.h"
#include "storage/url.h"
#include "text/line_reader.h"
#include "text/text.h"

namespace stoker {
namespace {

/// A section's name with single spaces, and without quotation marks.
std::string plain_section_name(std::string_view line) {
  std::string name;
  for (const std::string_view word : words(line.substr(1, line.find(']') - 1), " \t\"'"))
    name.append(name.empty() ? "" : " ").append(word);
  return name;
}

/// A value without a comment after it, and without quotation marks around it.
std::string_view plain_value(std::string_view value) {
  value = trim(value.substr(0, std::min(value.find(" #"), value.find(" ;"))));
  const bool is_quoted = value.size() >= 2 && value.front() == value.back() &&
                         (value.front() == '"' || value.front() == '\'');
  return is_quoted ? value.substr(1, value.size() - 2) : value;
}

/// What follows "amazonaws." in the names of a region's hosts.
const char* top_domain(const std::string& region) {
  if (region.starts_with("cn-")) return "com.cn";
  return region.starts_with("eusc-") ? "eu" : "com";
}

}  // namespace

std::optional<AwsProfile> parse_aws_section(std::string_view text, std::string_view section) {
  std::optional<AwsProfile> found;
  bool is_inside = false;
  std::string parent;
  std::size_t parents_indent = 0;
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = trim(whole);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[')) {
      is_inside = plain_section_name(line) == section;
      if (is_inside && !found) found.emplace();
      parent.clear();
      continue;
    }
    const std::size_t mark = line.find_first_of("=:");
    if (!is_inside || !found || mark == std::string_view::npos) continue;
    const std::string name = lower(trim(line.substr(0, mark)));
    const std::string_view rest = line.substr(mark + 1);
    const std::string_view value = name == "credential_process" ? trim(rest) : plain_value(rest);
    const auto indent = static_cast<std::size_t>(line.data() - whole.data());
    if (indent <= parents_indent) parent.clear();
    if (!value.empty()) {
      (*found)[parent + name] = value;
    } else if (parent.empty()) {
      parent = name + ".";
      parents_indent = indent;
    }
  }
  return found;
}

AwsEnvironment::AwsEnvironment() {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    if ((name.starts_with("AWS_") || name == "HOME") && name.size() + 1 < text.size())
      variables_.emplace(name, trim(text.substr(name.size() + 1)));
  }
}

std::optional<std::string> AwsEnvironment::get(const std::string& name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? std::nullopt : std::optional(found->second);
}

std::string AwsEnvironment::profile_name() const {
  return get("AWS_PROFILE").value_or(get("AWS_DEFAULT_PROFILE").value_or("default"));
}

std::optional<AwsProfile> AwsEnvironment::read_section(const char* variable, const char* usual_name,
                                                       const std::string& section) const {
  std::string path = get(variable).value_or(cat("~/.aws/", usual_name));
  if (path.starts_with("~/")) path.replace(0, 1, get("HOME").value_or(""));
  std::error_code absent;
  if (!fs::is_regular_file(path, absent)) return std::nullopt;
  return parse_aws_section(read_text(path), section);
}

AwsProfile AwsEnvironment::read_profile() const {
  const auto in_config = [&](const std::string& section) {
    return read_section("AWS_CONFIG_FILE", "config", section);
  };
  const std::string name = profile_name();
  const auto keys = read_section("AWS_SHARED_CREDENTIALS_FILE", "credentials", name);
  auto config = in_config("profile " + name);
  if (!config && name == "default") config = in_config(name);
  if (!keys && !config && name != "default") {
    throw ReadError(cat("neither of AWS's files has the profile '", name,
                        "'; check AWS_PROFILE, or add it with `aws configure`"));
  }
  AwsProfile profile = keys.value_or(AwsProfile());
  profile.merge(config.value_or(AwsProfile()));
  if (profile.contains("services"))
    profile.merge(in_config("services " + profile["services"]).value_or(AwsProfile()));
  return profile;
}

std::optional<std::string> AwsEnvironment::setting(const AwsProfile& profile,
                                                   const std::string& variable,
                                                   const std::string& name) const {
  if (auto value = get(variable)) return value;
  const auto found = profile.find(name);
  return found == profile.end() ? std::nullopt : std::optional(found->second);
}

std::string AwsEnvironment::region(const AwsProfile& profile) const {
  std::string region =
      get("AWS_REGION")
          .value_or(setting(profile, "AWS_DEFAULT_REGION", "region").value_or("us-east-1"));
  if (!is_region_name(region))
    throw ReadError(cat("'", region, "' is no region; check AWS_REGION and the profile"));
  return region;
}

std::optional<std::string> AwsEnvironment::endpoint(const AwsProfile& profile,
                                                    const std::string& service) const {
  auto endpoint = get(service == "s3" ? "AWS_ENDPOINT_URL_S3" : "AWS_ENDPOINT_URL_STS");
  if (!endpoint) endpoint = setting(profile, "AWS_ENDPOINT_URL", service + ".endpoint_url");
  if (!endpoint) endpoint = setting(profile, "AWS_ENDPOINT_URL", "endpoint_url");
  if (!endpoint) return std::nullopt;
  if (!is_url(*endpoint) || !Url(*endpoint).scheme.starts_with("http"))
    throw ReadError("the endpoint does not start with https:// or http://; check AWS_ENDPOINT_URL");
  while (endpoint->ends_with('/')) endpoint->pop_back();
  return endpoint;
}

Trust AwsEnvironment::trust(const AwsProfile& profile) const {
  const auto file = setting(profile, "AWS_CA_BUNDLE", "ca_bundle");
  return file ? Trust{*file, ""} : Trust::from_environment();
}

AwsHosts AwsEnvironment::hosts(const AwsProfile& profile) const {
  const auto is_set = [&](const char* variable, const char* name) {
    return lower(setting(profile, variable, name).value_or("")) == "true";
  };
  return {is_set("AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint"),
          is_set("AWS_USE_DUALSTACK_ENDPOINT", "use_dualstack_endpoint")};
}

std::string AwsHosts::of_s3(const std::string& region) const {
  return cat("https://s3", fips ? "-fips." : ".", dual_stack ? "dualstack." : "", region,
             ".amazonaws.", top_domain(region));
}

std::string AwsHosts::of_sts(const std::string& region) const {
  const bool has_suffix = fips && (dual_stack || !region.starts_with("us-gov-"));
  const std::string start = cat("https://sts", has_suffix ? "-fips." : ".", region);
  const std::string top = top_domain(region);
  if (!dual_stack) return cat(start, ".amazonaws.", top);
  return top == "com" ? start + ".api.aws" : cat(start, ".api.amazonwebservices.", top);
}

std::string word_in_error(const HttpReply& reply, const char* name) {
  pugi::xml_document error;
  error.load_string(reply.body.c_str());
  // STS has its error within a further element.
  const pugi::xml_node inner = error.document_element().child("Error");
  const std::string word = (inner.empty() ? error.document_element() : inner).child_value(name);
  return word.size() <= 48 && percent_encoded(word) == word ? word : "";
}

bool is_region_name(std::string_view text) {
  return !text.empty() && percent_encoded(text) == text && text.find('.') == std::string_view::npos;
}

}  // namespace stoker

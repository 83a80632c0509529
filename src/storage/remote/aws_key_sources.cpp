#include "storage/remote/aws_key_sources.h"

#include <array>
#include <cstdio>
#include <cstring>
#include <pugixml.hpp>

#include "base/json.h"
#include "storage/file.h"
#include "text/line_reader.h"
#include "text/text.h"

namespace stoker {
namespace {

/// What each source is given.
struct Search {
  const AwsEnvironment& environment;
  const AwsProfile& profile;
  const Attempt& attempt;
};

/// Reads a time such as "2030-01-02T03:04:05.678+01:00". An empty text stands for never.
std::optional<std::time_t> parse_expiry(const std::string& text, const std::string& source) {
  if (text.empty()) return std::nullopt;
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr)
    throw ReadError(source + " gave an Expiration that is no ISO 8601 time; check it");
  std::tm zone{};
  ::strptime(rest + std::strspn(rest, ".0123456789"), "%z", &zone);
  return ::timegm(&parts) - zone.tm_gmtoff;
}

/// `field` gives a value by its name, or an empty text. No message shows any, as they are secret.
template <class Field>
AwsKeys keys_from(const Field& field, const std::string& source) {
  const std::string token = field("SessionToken");
  AwsKeys keys{field("AccessKeyId"), field("SecretAccessKey"),
               token.empty() ? field("Token") : token, parse_expiry(field("Expiration"), source)};
  if (keys.id.empty() || keys.secret.empty())
    throw TransientFailure(source + " gave no AccessKeyId and SecretAccessKey; check it");
  return keys;
}

AwsKeys keys_in_json(const std::string& text, const std::string& source) {
  const Json json = Json::parse(text, nullptr, false);
  const auto field = [&](const char* name) {
    const auto found = json.find(name);
    return found != json.end() && found->is_string() ? found->get<std::string>() : "";
  };
  return keys_from(field, source);
}

std::string body_of(const HttpRequest& request, const Search& search, const std::string& source) {
  HttpReply reply = send(request, search.attempt);
  throw_if_transient(reply);
  if (reply.is_success()) return std::move(reply.body);
  const std::string code = word_in_error(reply, "Code");
  const std::string message = cat(source, " answers with status ", reply.status,
                                  code.empty() ? "" : " (" + code + ")", "; check the role");
  // STS gives these with status 400, and AWS's own clients try again.
  if (is_among(code, "Throttling IDPCommunicationError InvalidIdentityToken"))
    throw TransientFailure(message);
  throw ReadError(message);
}

std::string token_in_file(const std::string& path) {
  try {
    return std::string(trim(read_text(path)));
  } catch (const DataError& error) {
    throw TransientFailure(error.what());  // it may be in the middle of its renewal
  }
}

std::optional<AwsKeys> pair_of(const std::optional<std::string>& id,
                               const std::optional<std::string>& secret,
                               const std::optional<std::string>& token, const char* source) {
  if (id && secret) return AwsKeys{*id, *secret, token.value_or("")};
  if (!id && !secret) return std::nullopt;
  throw ReadError(cat(source, " has only one of the access key's ID and its secret; give both"));
}

std::optional<AwsKeys> from_environment(const Search& search) {
  const AwsEnvironment& environment = search.environment;
  return pair_of(environment.get("AWS_ACCESS_KEY_ID"), environment.get("AWS_SECRET_ACCESS_KEY"),
                 environment.get("AWS_SESSION_TOKEN"), "the environment");
}

std::optional<AwsKeys> from_web_identity(const Search& search) {
  const auto setting = [&](const char* variable, const char* name) {
    return search.environment.setting(search.profile, variable, name);
  };
  const auto file = setting("AWS_WEB_IDENTITY_TOKEN_FILE", "web_identity_token_file");
  const auto role = setting("AWS_ROLE_ARN", "role_arn");
  if (!file) return std::nullopt;
  if (!role) throw ReadError("there is a web identity token but no role; set AWS_ROLE_ARN");
  const std::string region = search.environment.region(search.profile);
  const std::string session =
      setting("AWS_ROLE_SESSION_NAME", "role_session_name").value_or("stoker");
  const HttpRequest request{
      .url = search.environment.endpoint(search.profile, "sts")
                 .value_or(search.environment.hosts(search.profile).of_sts(region)) +
             "/",
      .method = "POST",
      .body = cat("Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=",
                  percent_encoded(*role), "&RoleSessionName=", percent_encoded(session),
                  "&WebIdentityToken=", percent_encoded(token_in_file(*file))),
      .trust = search.environment.trust(search.profile)};
  pugi::xml_document reply;
  reply.load_string(body_of(request, search, "STS").c_str());
  const pugi::xml_node keys =
      reply.document_element().child("AssumeRoleWithWebIdentityResult").child("Credentials");
  return keys_from([&](const char* name) { return std::string(keys.child_value(name)); }, "STS");
}

/// Going on to a later source would use other rights than the user has chosen.
[[noreturn]] void refuse_sign_in(const Search& search, const char* name) {
  const std::string profile = search.environment.profile_name();
  const bool has_identity = search.environment.get("AWS_WEB_IDENTITY_TOKEN_FILE").has_value();
  throw ReadError(
      cat("the profile '", profile, "' signs in by ", name,
          ", which Stoker cannot; use another profile with `credential_process = aws "
          "configure export-credentials --profile ",
          profile, "`",
          has_identity ? " and unset AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN, which come first"
                       : "",
          ", or open a public bucket by its https:// URL"));
}

std::optional<AwsKeys> refuse_chained_roles(const Search& search) {
  if (search.profile.contains("role_arn") && !search.profile.contains("web_identity_token_file"))
    refuse_sign_in(search, "role_arn");
  return std::nullopt;
}

std::optional<AwsKeys> refuse_other_sign_ins(const Search& search) {
  for (const char* name : {"sso_session", "sso_start_url", "login_session"}) {
    if (search.profile.contains(name)) refuse_sign_in(search, name);
  }
  return std::nullopt;
}

std::optional<AwsKeys> from_profile(const Search& search) {
  const auto setting = [&](const char* name) {
    return search.environment.setting(search.profile, "", name);
  };
  return pair_of(setting("aws_access_key_id"), setting("aws_secret_access_key"),
                 setting("aws_session_token"), "the profile");
}

std::optional<AwsKeys> from_process(const Search& search) {
  const auto command = search.profile.find("credential_process");
  if (command == search.profile.end()) return std::nullopt;
  const std::string source = "the profile's credential_process";
  // NOLINTNEXTLINE(bugprone-command-processor,cert-env33-c): the user has set this command
  FILE* const pipe = ::popen(command->second.c_str(), "re");
  if (pipe == nullptr) throw TransientFailure(source + " does not start; check the free memory");
  std::string text(1 << 20, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), pipe));
  if (::pclose(pipe) > 0) throw TransientFailure(source + " has failed; run it to see why");
  return keys_in_json(text, source);
}

std::optional<AwsKeys> from_container(const Search& search) {
  const AwsEnvironment& environment = search.environment;
  const auto path = environment.get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  const auto url =
      path ? "http://169.254.170.2" + *path : environment.get("AWS_CONTAINER_CREDENTIALS_FULL_URI");
  if (!url) return std::nullopt;
  const auto is_safe = [](const Url& parts) {
    return parts.scheme == "https" ||
           (parts.scheme == "http" &&
            (parts.is_loopback() || parts.host == "169.254.170.2" ||
             parts.host == "169.254.170.23" || parts.host == "[fd00:ec2::23]"));
  };
  if (!is_url(*url) || !is_safe(Url(*url))) {
    throw ReadError(
        "AWS_CONTAINER_CREDENTIALS_FULL_URI names another machine without encryption; use "
        "https://");
  }
  HttpRequest request{
      .url = *url, .trust = environment.trust(search.profile), .is_local_service = true};
  const auto file = environment.get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
  if (const auto token =
          file ? token_in_file(*file) : environment.get("AWS_CONTAINER_AUTHORIZATION_TOKEN"))
    request.headers.push_back("Authorization: " + *token);
  const std::string source = "the container's service for credentials";
  return keys_in_json(body_of(request, search, source), source);
}

std::optional<AwsKeys> from_instance(const Search& search) {
  const AwsEnvironment& environment = search.environment;
  if (lower(environment.get("AWS_EC2_METADATA_DISABLED").value_or("")) == "true")
    return std::nullopt;
  std::string service = environment
                            .setting(search.profile, "AWS_EC2_METADATA_SERVICE_ENDPOINT",
                                     "ec2_metadata_service_endpoint")
                            .value_or("http://169.254.169.254");
  if (!is_url(service))
    throw ReadError("the metadata service's endpoint is no URL; start it with http://");
  if (service.ends_with('/')) service.pop_back();
  HttpReply token;
  try {
    token = send({.url = service + "/latest/api/token",
                  .method = "PUT",
                  .headers = {"X-aws-ec2-metadata-token-ttl-seconds: 60"},
                  .is_local_service = true},
                 search.attempt);
  } catch (const TransientFailure&) {
    return std::nullopt;  // this is no instance of EC2
  }
  throw_if_transient(token);
  if (!token.is_success()) return std::nullopt;

  HttpRequest request{.url = service + "/latest/meta-data/iam/security-credentials/",
                      .headers = {"X-aws-ec2-metadata-token: " + std::string(trim(token.body))},
                      .is_local_service = true};
  const HttpReply role = send(request, search.attempt);
  throw_if_transient(role);
  if (!role.is_success()) return std::nullopt;
  request.url += percent_encoded(trim(role.body), "+=,@");
  const std::string source = "the instance's metadata service";
  return keys_in_json(body_of(request, search, source), source);
}

}  // namespace

std::optional<AwsKeys> find_aws_keys(const AwsEnvironment& environment, const Attempt& attempt) {
  const AwsProfile profile = environment.read_profile();
  for (const auto source :
       {from_environment, refuse_chained_roles, from_web_identity, refuse_other_sign_ins,
        from_profile, from_process, from_container, from_instance}) {
    if (auto keys = source({environment, profile, attempt})) return keys;
  }
  return std::nullopt;
}

}  // namespace stoker

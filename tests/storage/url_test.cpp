#include "storage/url.h"

#include <deque>

#include "storage/remote/aws_settings.h"
#include "storage/remote/aws_signature.h"
#include "support/files.h"

namespace stoker::test {
namespace {

TEST(Url, IsShownWithoutItsSecrets) {
  EXPECT_EQ(shown("https://me:hush@host:8/a@b.lmdb?sig=hu,sh#x"), "https://host:8/a@b.lmdb");
  EXPECT_EQ(shown("s3://key:hu/sh@bucket/part-?.lmdb"), "s3://bucket/part-?.lmdb");
  EXPECT_EQ(shown("s3://bucket/a.lmdb?X-Amz-Signature=hush"), "s3://bucket/a.lmdb");
  EXPECT_EQ(shown("a?b=c,http://x/a?sig=1,HTTP://y?sig=2"), "a?b=c,http://x/a,http://y");
  EXPECT_EQ(shown("c:/odd,,name?a=b"), "c:/odd,,name?a=b");
}

TEST(Url, IsTheSameFileWhenSignedAgainButNotWithAnotherQuery) {
  const auto identity = [](const char* text) { return Url(text).identity(); };
  EXPECT_EQ(identity("https://h/a?id=1&X-Amz-Signature=x&se=1"), identity("https://u:p@H/a?id=1"));
  EXPECT_NE(identity("https://h/a?id=1"), identity("https://h/a?id=2"));
  EXPECT_NE(identity("https://h/a?token=1"), identity("https://h/a?token=2"));
  EXPECT_NE(identity("https://h/a?st=1"), identity("https://h/a?st=2"));
}

TEST(Url, LeavesNoDoubtOfItsHost) {
  EXPECT_EQ(Url("https://other:/x@hub/a").text(), "https://other:%2Fx@hub/a");
}

TEST(Url, IsLoopbackOnlyByItsWholeHost) {
  for (const char* text : {"http://127.0.0.9:1/", "http://LOCALHOST", "http://[::1]:8/a"})
    EXPECT_TRUE(Url(text).is_loopback()) << text;
  for (const char* text : {"http://127.0.0.1.invalid/", "http://127.0.0.1:1@host.invalid/"})
    EXPECT_FALSE(Url(text).is_loopback()) << text;
}

#ifdef STOKER_WITH_CURL

TEST(Url, HasTheHostThatLibcurlWouldConnectTo) {
  EXPECT_EQ(Url("http://0x7f.1:8/a b{0..3}?c#d").text(), "http://127.0.0.1:8/a b{0..3}?c");
  EXPECT_THAT([] { Dataset::open("http://me:hush@127.0.0.1:99999/a.lmdb?sig=hush"); },
              fails_with<DataError>("http://127.0.0.1:99999/a.lmdb: ", "malformed"));
}

/// Sets a variable of the environment for as long as it lives.
class WithVariable {
 public:
  WithVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    ::setenv(name, value.c_str(), 1);
  }
  WithVariable(const WithVariable&) = delete;
  WithVariable& operator=(const WithVariable&) = delete;
  ~WithVariable() { old_ ? ::setenv(name_, old_->c_str(), 1) : ::unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

// The example of listing a bucket in AWS's description of Signature Version 4.
TEST(Aws, SignsAsItsOwnExampleDoes) {
  const auto headers =
      s3_signature_headers(Url("https://examplebucket.s3.amazonaws.com/?max-keys=2&prefix=J"),
                           {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"},
                           "us-east-1", 1369353600);
  EXPECT_THAT(
      headers.back(),
      testing::EndsWith("34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

TEST(Aws, TakesTheEndpointAndTheRegionFromTheProfileUnlessTheEnvironmentHasThem) {
  const TempFolder folder;
  const WithVariable config(
      "AWS_CONFIG_FILE",
      folder.write(
          "config",
          "[profile 'my work'] ; mine\r\ns3 =\r\n  addressing_style = path\r\nRegion: auto\r\n"
          "endpoint_url = http://127.0.0.1:1\r\nservices = mine\r\n"
          "[services mine]\r\ns3 =\r\n  endpoint_url = http://127.0.0.1:2/below/\r\n"));
  const WithVariable keys("AWS_SHARED_CREDENTIALS_FILE", folder / "none");
  const WithVariable name("AWS_PROFILE", "my work");
  std::deque<WithVariable> unset;
  for (const char* other : {"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL",
                            "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL_STS"})
    unset.emplace_back(other, "");
  const AwsProfile profile = AwsEnvironment().read_profile();
  EXPECT_EQ(profile.at("s3.addressing_style"), "path");
  EXPECT_EQ(AwsEnvironment().region(profile), "auto");
  EXPECT_EQ(AwsEnvironment().endpoint(profile, "s3"), "http://127.0.0.1:2/below");
  EXPECT_EQ(AwsEnvironment().endpoint(profile, "sts"), "http://127.0.0.1:1");
  const WithVariable endpoint("AWS_ENDPOINT_URL", "http://127.0.0.1:3");
  EXPECT_EQ(AwsEnvironment().endpoint(profile, "s3"), "http://127.0.0.1:3");
}

TEST(Aws, NamesTheHostsThatItsOwnToolsDo) {
  const WithVariable fips("AWS_USE_FIPS_ENDPOINT", "");
  const WithVariable dual_stack("AWS_USE_DUALSTACK_ENDPOINT", "TRUE");
  const AwsHosts both = AwsEnvironment().hosts({{"use_fips_endpoint", "true"}});
  EXPECT_EQ(both.of_s3("eu-west-1"), "https://s3-fips.dualstack.eu-west-1.amazonaws.com");
  EXPECT_EQ(both.of_sts("us-gov-west-1"), "https://sts-fips.us-gov-west-1.api.aws");
  EXPECT_EQ(AwsHosts{.fips = true}.of_sts("us-gov-west-1"),
            "https://sts.us-gov-west-1.amazonaws.com");
  EXPECT_EQ(AwsHosts{.dual_stack = true}.of_sts("cn-north-1"),
            "https://sts.cn-north-1.api.amazonwebservices.com.cn");
  EXPECT_EQ(AwsHosts().of_s3("eusc-de-east-1"), "https://s3.eusc-de-east-1.amazonaws.eu");
  EXPECT_EQ(AwsHosts().of_sts("eu-west-1"), "https://sts.eu-west-1.amazonaws.com");
}

#else

TEST(Url, IsRefusedByABuildWithoutLibcurl) {
  EXPECT_THAT([] { Dataset::open("https://127.0.0.1:1/a.lmdb?sig=hush"); },
              fails_with<DataError>("https://127.0.0.1:1/a.lmdb: ", "without libcurl"));
}

#endif

}  // namespace
}  // namespace stoker::test

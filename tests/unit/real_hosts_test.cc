// The rules for hosts and registries that no test can reach.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <csignal>

#include "base/awaited_process.h"
#include "confine/host_cures.h"
#include "http/sign_in.h"
#include "images/image_reference.h"

namespace cloche {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(HostCures, UbuntusRuleIsCuredByTheProfileOfTheJail) {
  for (const char* label : {"unconfined", "unprivileged_userns (enforce)"}) {
    const HostRules rules{.namespaces_need_profile = true,
                          .apparmor_label = label,
                          .program = "/env/libexec/cloche/cloche-jail"};
    EXPECT_THAT(cure_for(EPERM, rules),
                AllOf(HasSubstr("/env/libexec/cloche/deploy/apparmor/cloche-jail"),
                      HasSubstr(rules.program), Not(HasSubstr("--security-opt"))));
  }
}

TEST(HostCures, AContainerOnUbuntuIsToldOfTheContainersProfiles) {
  HostRules rules{.namespaces_need_profile = true,
                  .has_seccomp_filter = true,
                  .apparmor_label = "docker-default (enforce)"};
  EXPECT_THAT(cure_for(EPERM, rules),
              AllOf(HasSubstr("seccomp.json"), HasSubstr("cloche-container"),
                    Not(HasSubstr("apparmor/cloche-jail"))));
  EXPECT_THAT(cure_for(EACCES, rules),
              AllOf(Not(HasSubstr("seccomp.json")), HasSubstr("'docker-default'")));
  rules.apparmor_label = "cloche-container (enforce)";
  EXPECT_THAT(cure_for(EPERM, rules), AllOf(HasSubstr("seccomp.json"), Not(HasSubstr("AppArmor"))));
}

TEST(ImageReference, IsCompletedAsDockerDoes) {
  const std::string digest = "sha256:" + std::string(64, 'a');
  for (const auto& [given, whole] : std::initializer_list<std::pair<std::string, std::string>>{
           {"python", "docker.io/library/python:latest"},
           {"python:3.13-slim", "docker.io/library/python:3.13-slim"},
           {"index.docker.io/python", "docker.io/library/python:latest"},
           {"team/app", "docker.io/team/app:latest"},
           {"localhost/app", "localhost/app:latest"},
           {"[::1]:5000/a/b_c:_V1", "[::1]:5000/a/b_c:_V1"},
           {"example.test/app:1@" + digest, "example.test/app@" + digest}}) {
    const auto reference = image::Reference::parse(given);
    ASSERT_TRUE(reference) << given;
    EXPECT_EQ(reference->text(), whole);
  }
  EXPECT_EQ(image::Reference::parse("python")->server(), "registry-1.docker.io");
}

TEST(ImageReference, HoldsNothingThatWouldChangeAUrl) {
  for (const char* given : {"", "App", "a/", "/a", "a//b", "a/../b", "a:", "a:..", "a:b/c?d", "a?b",
                            "a@", "a@sha256:0", "example.test/", "me:secret@example.test/a"}) {
    const auto reference = image::Reference::parse(given);
    ASSERT_FALSE(reference) << given;
    EXPECT_THAT(reference.error().message, Not(HasSubstr("secret")));
  }
}

TEST(SignIn, AServerLeadsOnlyToHttpsAndNotToThisMachine) {
  const auto at = [](const char* host, bool secure) {
    Url url{.secure = secure};
    url.destination.host = host;
    return url;
  };
  const Url far = at("example.test", true);
  EXPECT_TRUE(http::may_lead_to(far, at("other.test", true)));
  EXPECT_FALSE(http::may_lead_to(far, at("other.test", false)));
  EXPECT_FALSE(http::may_lead_to(far, at("127.0.0.2", true)));
  EXPECT_TRUE(http::may_lead_to(at("localhost", false), at("::1", false)));
  EXPECT_FALSE(http::may_lead_to(at("localhost", false), at("other.test", false)));
}

class IgnoredSigchld : public testing::Test {
 protected:
  ~IgnoredSigchld() override { std::signal(SIGCHLD, before_); }

  static int status_of(const char* script) {
    return AwaitedProcess::start({{"sh", "-c", script}})->wait();
  }

  sighandler_t before_ = std::signal(SIGCHLD, SIG_IGN);
};

TEST_F(IgnoredSigchld, AnAwaitedProcessKeepsItsStatus) {
  EXPECT_EQ(status_of("exit 0"), 0);
  EXPECT_EQ(describe_wait_status(status_of("exit 137")), "exited with status 137");
  EXPECT_EQ(describe_wait_status(status_of("kill -9 $$")), "was killed by SIGKILL");
  EXPECT_EQ(AwaitedProcess::start({{"/no/such/program"}}).error().system_code, ENOENT);
}

TEST_F(IgnoredSigchld, AnAwaitedProcessEndsWithItsOwner) {
  Pipe output = *make_pipe();
  EXPECT_TRUE(AwaitedProcess::start({{"sleep", "6000"}, {}, {-1, output.write.get()}}));
  output.write.reset();
  EXPECT_EQ(*read_all(output.read.get(), 1, "its output"), "");
}

TEST_F(IgnoredSigchld, AStatusThatIsLostIsNoSuccess) {
  const int status = Process::start({{"true"}})->wait();
  EXPECT_FALSE(WIFEXITED(status) || WIFSIGNALED(status));
  EXPECT_THAT(describe_wait_status(status), HasSubstr("SIGCHLD"));
}

}  // namespace
}  // namespace cloche

#include "broker/proxy.h"

#include <fcntl.h>

#include <cstdlib>
#include <span>

#include "base/errors.h"
#include "base/paths.h"
#include "base/poller.h"
#include "broker/fetch/allow_list.h"
#include "policy/fields.h"
#include "policy/grants.h"
#include "policy/traits.h"
#include "wire/channel.h"
#include "wire/value_codec.h"

namespace cloche {
namespace {

std::vector<std::string> proxy_variables() {
  std::vector<std::string> environment;
  using Names = std::span<const char* const>;
  for (const Names names : {Names(kProxyVariables), Names(kProxyCertificates)}) {
    for (const char* name : names) {
      if (const char* value = ::secure_getenv(name); value != nullptr) {
        environment.push_back(cat(name, '=', value));
      }
    }
  }
  return environment;
}

Expected<Value> settings_of(const Options& options, const std::vector<GrantedMount>& served,
                            bool network, const IndexAccess& access) {
  // This asks the host's pip, npm or apt, which the proxy could not.
  const AllowList allowed = CLOCHE_TAKE(AllowList::parse(options.allow_hosts));
  Value::List indexes;
  for (const Destination& index : allowed.indexes()) {
    indexes.emplace_back(Value::Map{{"host", index.host}, {"port", index.port}});
  }
  Value::Map secrets;
  for (const auto& [name, secret] : options.secrets) {
    secrets.emplace_back(
        name, Value::Map{{"value", Value::Bytes{secret.value}}, {"hosts", value_of(secret.hosts)}});
  }
  Value::List mounts;
  for (const auto& [mount, source] : served) {
    mounts.emplace_back(Value::Map{{"host", Value::Bytes{mount.host}},
                                   {"path", Value::Bytes{source.path}},
                                   {"file_name", Value::Bytes{source.file_name}},
                                   {"guest", Value::Bytes{mount.guest}},
                                   {"writable", mount.writable}});
  }
  return Value::Map{
      {"mounts", std::move(mounts)},
      {"network", network},
      {"indexes", std::move(indexes)},
      {"index_access", (allowed.indexes().empty() ? IndexAccess() : access).as_value()},
      {"disk", options.disk.value_or(0)},
      {"allow_hosts", value_of(options.allow_hosts)},
      {"secrets", std::move(secrets)},
      {"max_http_body", options.max_http_body},
      {"max_message", options.max_message}};
}

}  // namespace

Expected<Proxy> Proxy::start(const Options& options, Serves serves, Fd& channel,
                             const IndexAccess& indexes) {
  const bool network = serves == Serves::kNetwork;
  const std::string program = CLOCHE_TAKE(runtime_file("cloche-proxy"));
  const Fd null = CLOCHE_TAKE(open_file("/dev/null", O_RDWR));
  auto [ours, theirs] = CLOCHE_TAKE(socket_pair());
  Pipe reports = network ? CLOCHE_TAKE(make_pipe()) : Pipe();
  if (network) {
    set_nonblocking(reports.read.get());
    set_nonblocking(reports.write.get());
  }
  std::vector<int> descriptors{null.get(), (network ? reports.write : null).get(), null.get(),
                               theirs.get(), channel.get()};
  const std::vector<GrantedMount> mounts = traits_of(options.tier).mounts_through_proxy
                                               ? CLOCHE_TAKE(Grants::mounts_of(options))
                                               : std::vector<GrantedMount>();
  std::shared_ptr<Quota> quota = options.grants ? options.grants->quota() : nullptr;
  if (!mounts.empty()) {
    // A machine that is no session's, such as an installer, has a quota for its own life.
    quota = quota && quota->memory() >= 0 ? quota : CLOCHE_TAKE(Quota::create_shared(0));
    descriptors.push_back(quota->memory());
  }
  for (const GrantedMount& mount : mounts) {
    descriptors.push_back(mount.source.folder->get());
  }
  const Value settings = CLOCHE_TAKE(settings_of(options, mounts, network, indexes));
  Proxy proxy{CLOCHE_TAKE(Process::start(
      {{program}, network ? proxy_variables() : std::vector<std::string>(), descriptors}))};
  proxy.reports = std::move(reports);
  theirs.reset();

  Channel greeting(Fd(::fcntl(ours.get(), F_DUPFD_CLOEXEC, 0)), kLargestProxySettings);
  greeting.queue(kProxySettings, 0, CLOCHE_TAKE(encode_value(settings, kLargestProxySettings)));
  const auto frame = greeting.receive_until(Clock::now() + std::chrono::minutes(2));
  if (!frame) {
    return fail("the proxy ", describe_wait_status(proxy.process.kill()), " before it was ready");
  }
  const Value answer = CLOCHE_TAKE(decode_value(frame->payload, kLargestProxySettings));
  if (!answer["error"].is_null()) {
    return fail(answer["error"].text());
  }
  proxy.authority = answer["authority"].text();
  for (const auto& [name, placeholder] : answer["placeholders"].entries()) {
    proxy.placeholders.emplace(name.text(), placeholder.text());
  }
  channel = std::move(ours);
  return proxy;
}

}  // namespace cloche

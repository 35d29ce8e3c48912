#include "broker/proxy/proxy.h"

#include <fcntl.h>

#include "base/errors.h"
#include "base/paths.h"
#include "wire/channel.h"
#include "wire/value_codec.h"

namespace cloche {
namespace {

Value list_of(const std::vector<std::string>& texts) {
  return Value::List(texts.begin(), texts.end());
}

Value settings_of(const Options& options) {
  Value::Map secrets;
  for (const auto& [name, secret] : options.secrets) {
    secrets.emplace_back(
        name, Value::Map{{"value", Value::Bytes{secret.value}}, {"hosts", list_of(secret.hosts)}});
  }
  Value::List mounts;
  for (const Mount& mount : options.tier == Tier::kVm ? options.mounts : std::vector<Mount>()) {
    mounts.emplace_back(Value::Map{{"host", Value::Bytes{mount.host}},
                                   {"guest", Value::Bytes{mount.guest}},
                                   {"writable", mount.writable}});
  }
  return Value::Map{{"mounts", std::move(mounts)},
                    {"disk", options.disk.value_or(0)},
                    {"allow_hosts", list_of(options.allow_hosts)},
                    {"secrets", std::move(secrets)},
                    {"max_http_body", options.max_http_body},
                    {"max_message", options.max_message}};
}

}  // namespace

Expected<Proxy> Proxy::start(const Options& options, Fd& channel) {
  const std::string program = CLOCHE_TAKE(runtime_file("cloche-proxy"));
  const Fd null = CLOCHE_TAKE(open_file("/dev/null", O_RDWR));
  auto [ours, theirs] = CLOCHE_TAKE(socket_pair());
  // It needs the host's environment to learn which certificates and package indexes the user has.
  Proxy proxy{CLOCHE_TAKE(
      Process::start({{program},
                      host_environment(),
                      {null.get(), null.get(), null.get(), theirs.get(), channel.get()}}))};
  theirs.reset();

  Channel greeting(Fd(::fcntl(ours.get(), F_DUPFD_CLOEXEC, 0)), kLargestProxySettings);
  greeting.queue(kProxySettings, 0,
                 CLOCHE_TAKE(encode_value(settings_of(options), kLargestProxySettings)));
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

#include "session/computer/native_guest.h"

#include "base/errors.h"
#include "tiers/jail/jail_sandbox.h"
#include "tiers/native/programs.h"

namespace cloche::computer {
namespace {

template <typename Command>
std::map<Language, Expected<Value>> list_kernels(const Command& command_for) {
  std::map<Language, Expected<Value>> kernels;
  for (const Language language :
       {Language::kPython, Language::kJavaScript, Language::kTypeScript, Language::kBash}) {
    const Expected<Value> command = command_for(language);
    kernels.emplace(language, command ? command : Error{command.error().message, ENOTSUP});
  }
  kernels.emplace(Language::kMicroPython,
                  Error{"MicroPython runs in the wasm tier alone; this one has CPython", ENOTSUP});
  return kernels;
}

Expected<NativeGuest> start_jail(const Options& options) {
  BareJail jail = CLOCHE_TAKE(start_bare_jail(options));
  const auto command_for = [&](Language language) -> Expected<Value> {
    if (language == Language::kBash) {
      return Value();
    }
    const Expected<std::string>& program = uses_node(language) ? jail.node : jail.python;
    CLOCHE_TRY(program);
    return kernel_command(language, *program);
  };
  return NativeGuest{std::move(jail.sandbox), std::move(jail.environment),
                     list_kernels(command_for)};
}

}  // namespace

Expected<NativeGuest> NativeGuest::start(const Options& options, const SavedComputer* /*from*/) {
  if (options.tier != Tier::kJail) {
    return Error{cat("the ", name_of(options.tier), " tier cannot be served yet"), ENOTSUP};
  }
  return start_jail(options);
}

Expected<std::string> save_machine(AgentLink& /*link*/, const Options& options) {
  return Error{cat("the ", name_of(options.tier), " tier cannot be served yet"), ENOTSUP};
}

}  // namespace cloche::computer

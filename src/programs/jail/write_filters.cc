// Compiles the jail's seccomp rules into C++ source, which saves milliseconds at every start.
#include <seccomp.h>

#include <cerrno>

#include "base/errors.h"
#include "base/fd.h"
#include "confine/jail_syscalls.h"

namespace cloche {
namespace {

Expected<std::string> definition(std::string_view name, const std::vector<SyscallRule>& rules) {
  const std::string program = CLOCHE_TAKE(compile_seccomp(rules, ENOSYS));
  std::string literal;
  for (const char byte : program) {
    literal += cat("\\x", to_hex({&byte, 1}));
  }
  return cat("extern const std::string_view ", name, "{\"", literal, "\", ", program.size(),
             "};\n");
}

Expected<void> write_filters(const char* path) {
  // What the kernel that runs the filters has. This one may have less, or be an emulator.
  constexpr unsigned kWithListeners = 5;
  ::seccomp_api_set(kWithListeners);
  std::string source = "#include <string_view>\nnamespace cloche {\n";
  for (const bool cgroup : {true, false}) {
    const std::string name = cgroup ? "kFilterWithCgroup" : "kFilterWithoutCgroup";
    source += CLOCHE_TAKE(definition(name, jail_syscalls(cgroup, false)));
    source += CLOCHE_TAKE(definition(name + "ForDeputy", jail_syscalls(cgroup, true)));
  }
  source += CLOCHE_TAKE(definition("kFilterOfSandboxHolder", sandbox_holder_syscalls()));
  return replace_file(path, source + "}\n", 0644);
}

}  // namespace
}  // namespace cloche

int main(int count, char** arguments) {
  const auto written =
      count == 2 ? cloche::write_filters(arguments[1]) : cloche::fail("name the file to write");
  if (!written) {
    (void)cloche::write_all(STDERR_FILENO, written.error().message + '\n');
  }
  return written ? 0 : 1;
}

// Compiles the jail's seccomp rules into C++ source, which saves milliseconds at every start.
#include <cerrno>

#include "base/errors.h"
#include "base/fd.h"
#include "confine/jail_syscalls.h"

namespace cloche {
namespace {

Expected<std::string> definition(std::string_view name, bool unmapped_memory) {
  const std::string program = CLOCHE_TAKE(compile_seccomp(jail_syscalls(unmapped_memory), ENOSYS));
  std::string literal;
  for (const char byte : program) {
    literal += cat("\\x", to_hex({&byte, 1}));
  }
  return cat("extern const std::string_view ", name, "{\"", literal, "\", ", program.size(),
             "};\n");
}

Expected<void> write_filters(const char* path) {
  const std::string with_cgroup = CLOCHE_TAKE(definition("kFilterWithCgroup", true));
  const std::string without = CLOCHE_TAKE(definition("kFilterWithoutCgroup", false));
  return replace_file(
      path, cat("#include <string_view>\nnamespace cloche {\n", with_cgroup, without, "}\n"), 0644);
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

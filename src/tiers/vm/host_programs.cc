#include "tiers/vm/host_programs.h"

#include <fcntl.h>

#include "base/awaited_process.h"
#include "base/environment.h"
#include "base/errors.h"
#include "base/fd.h"
#include "tiers/jail/interpreters.h"

namespace cloche::vm {

Expected<std::string> need_program(std::string_view name, std::string_view package,
                                   const char* variable) {
  // An ordinary user's PATH lacks the last two, where mke2fs is.
  auto found =
      find_program(variable, name, cat(from_environment("PATH", "/usr/bin"), ":/usr/sbin:/sbin"));
  if (!found && found.error().system_code == ENOENT) {
    return fail("the vm tier needs ", name, ", which is not on PATH: install it (on Debian, ",
                "`apt-get install ", package, "`), or use the gvisor, jail or wasm tier");
  }
  return found;
}

Expected<std::string> run_program(std::vector<std::string> arguments, const std::string& directory,
                                  int file) {
  const std::string name = arguments.at(0);
  const Fd null = CLOCHE_TAKE(open_file("/dev/null", O_RDONLY));
  Pipe output = CLOCHE_TAKE(make_pipe());
  std::vector<std::string> environment = host_environment();
  environment.insert(environment.begin(), "LC_ALL=C");
  AwaitedProcess process =
      CLOCHE_TAKE(AwaitedProcess::start({std::move(arguments),
                                         std::move(environment),
                                         {null.get(), output.write.get(), output.write.get(), file},
                                         directory}));
  output.write.reset();
  std::string printed = CLOCHE_TAKE(read_all(output.read.get(), 1 << 20, "a program's output"));
  if (const int status = process.wait(); status != 0) {
    printed.erase(printed.find_last_not_of('\n') + 1);
    return fail(name, ' ', describe_wait_status(status), ": ",
                printable(printed.substr(printed.rfind('\n') + 1)));
  }
  return printed;
}

}  // namespace cloche::vm

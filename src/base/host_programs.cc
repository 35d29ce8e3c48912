#include "base/host_programs.h"

#include <sys/wait.h>

#include <cstdlib>

#include "base/awaited_process.h"
#include "base/errors.h"
#include "base/fd.h"

namespace cloche {
namespace {

constexpr std::uint64_t kLongestOutput = 16 << 20;
constexpr int kNoPip = 97;

// Its arguments are the status for a missing pip, the text of a refusal, the wrapper, and pip's
// own.
//
// `--only-binary` does not stop pip from building a dependency that a wheel names by URL, and
// `--python-version` does not reach environment markers. Hence the hook and the patch.
constexpr const char* kPipDriver = R"(
import sys
sys.path[:] = [folder for folder in sys.path if folder]  # The current folder may be a guest's.
import glob, importlib.util, os, runpy, sysconfig
no_pip, refusal, wrapper = sys.argv[1:4]
del sys.argv[1:4]

if not importlib.util.find_spec("pip"):
    bundled = os.path.join(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
    folders = [sysconfig.get_config_var("WHEEL_PKG_DIR") or bundled, bundled]
    wheels = [wheel for folder in folders for wheel in glob.glob(folder + "/pip-*.whl")]
    if not wheels:
        sys.exit(int(no_pip))
    sys.path.insert(0, wheels[0])

def refuse_programs(event, arguments):
    if event == "subprocess.Popen" and os.path.basename(os.fsdecode(arguments[0])) != "keyring":
        raise PermissionError(refusal)
sys.addaudithook(refuse_programs)

if sys.argv[1:] == ["config", "list"]:  # It would leave out the index that pip uses unasked.
    from pip._internal.models.index import PyPI
    print(f"built-in.default-index={PyPI.simple_url}")
    print(f"built-in.default-files=https://{PyPI.file_storage_domain}/")

from pip._vendor.packaging import markers
guest = dict(markers.default_environment(), python_version="3.13", python_full_version="3.13.5",
             implementation_name="cpython", implementation_version="3.13.5", os_name="posix",
             platform_python_implementation="CPython", sys_platform="wasi", platform_system="wasi",
             platform_machine="wasm32")
markers.default_environment = guest.copy
os.environ.update(PIP_REQUIRE_VIRTUALENV="0", PIP_ROOT_USER_ACTION="ignore")
if wrapper:
    runpy.run_path(wrapper, run_name="__main__")
else:
    runpy.run_module("pip", run_name="__main__", alter_sys=True)
)";

Expected<std::string> read_back(const Fd& file) {
  ::lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get(), kLongestOutput, "a program's output");
}

}  // namespace

Expected<ProgramOutput> run_host_program(const std::vector<std::string>& arguments,
                                         std::string_view text) {
  const Fd input = CLOCHE_TAKE(make_memory_file(text));
  const Fd output = CLOCHE_TAKE(make_memory_file());
  const Fd errors = CLOCHE_TAKE(make_memory_file());
  AwaitedProcess process = CLOCHE_TAKE(
      AwaitedProcess::start({.arguments = arguments,
                             .environment = host_environment(),
                             .descriptors = {input.get(), output.get(), errors.get()}}));
  const int status = process.wait();
  ProgramOutput result{.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1};
  result.output = CLOCHE_TAKE(read_back(output));
  result.errors = CLOCHE_TAKE(read_back(errors));
  return result;
}

Expected<ProgramOutput> run_pip(const std::vector<std::string>& arguments,
                                const std::string& wrapper) {
  std::vector<std::string> command = {
      "", "-c", kPipDriver, cat(kNoPip), std::string(kPipBuildRefused), wrapper};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const char* path = std::getenv("PATH");
  for (const auto folder : split(path != nullptr ? path : "/usr/local/bin:/usr/bin", ':')) {
    command[0] = cat(folder, "/python3");
    if (!folder.starts_with('/') || ::access(command[0].c_str(), X_OK) != 0) {
      continue;
    }
    ProgramOutput result = CLOCHE_TAKE(run_host_program(command));
    if (result.exit_code != kNoPip) {
      return result;
    }
  }
  return fail("no python3 on PATH has pip; install it (on Debian: apt install python3-pip)");
}

}  // namespace cloche

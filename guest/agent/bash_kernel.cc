// Cells run in an interactive bash, because only that kind abandons a command line at SIGINT and
// goes on. It reads one line for each cell, and reports on a descriptor of its own.
#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/errors.h"
#include "base/json.h"
#include "base/process_table.h"
#include "base/value_texts.h"
#include "kernel.h"
#include "wire/value_codec.h"

namespace cloche::agent {
namespace {

constexpr int kReports = 60;
constexpr int kCellInput = 61;
constexpr int kCellErrors = 62;

// Reports end in NUL. At an exit the shell reports its state, which the next shell starts from.
// A shell goes on with its line after a child that SIGINT did not end, but runs its traps first.
constexpr std::string_view kPrelude = R"bash(
unset HISTFILE PS1; set +o history; __cloche_run=0
__cloche_save() {
  local __cloche_name
  printf 'state '
  for __cloche_name in $(compgen -v); do
    case $__cloche_name in
      BASH* | __cloche* | _ | COMP_* | DIRSTACK | EPOCH* | FUNCNAME | GROUPS | HIST* | LINENO) ;;
      PIPESTATUS | PROMPT_COMMAND | PPID | RANDOM | SECONDS | SHELLOPTS | SHLVL | SRANDOM) ;;
      *) declare -p "$__cloche_name" ;;
    esac
  done
  declare -f; alias -p; printf 'cd %q\n\0' "$PWD"
}
trap '{ set +eux; __cloche_save; } >&60 2>/dev/null' EXIT
trap 'builtin kill -INT $$' PWR
readonly PROMPT_COMMAND='builtin printf "done %d status %d\0" "$__cloche_run" "$?" >&60'
)bash";

/// One word, on one line, that bash reads as exactly `text`.
std::string shell_word(std::string_view text) {
  std::string word = "$'";
  for (const char byte : text) {
    const bool plain = byte >= ' ' && byte <= '~' && byte != '\'' && byte != '\\';
    word += plain ? std::string(1, byte) : cat("\\x", to_hex({&byte, 1}));
  }
  return word + '\'';
}

std::string source_command(std::string_view code, std::string_view prefix = "builtin ") {
  return cat(prefix, "source /dev/fd/63 63<<<", shell_word(code));
}

/// An input is a variable: text as it is, and anything else as JSON.
std::string assignments(const Value& inputs) {
  std::string commands;
  for (const auto& [name, value] : inputs.entries()) {
    const std::string text =
        value.get<std::string>() ? std::string(value.text()) : write_json(value);
    commands += cat("builtin printf -v ", shell_word(name.text()), " %s ", shell_word(text), "; ");
  }
  return commands;
}

/// What goes before `source`. Through `builtin`, variables would last for one command only.
std::string prefix_for(const Value& variables) {
  constexpr std::string_view kNameCharacters =
      "0123456789_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  std::string prefix;
  for (const auto& [key, value] : variables.entries()) {
    const std::string_view name = key.text();
    if (!name.empty() && name.front() > '9' &&
        name.find_first_not_of(kNameCharacters) == std::string_view::npos) {
      prefix += cat(name, '=', shell_word(value.text()), ' ');
    }
  }
  return prefix.empty() ? "builtin " : prefix + '\\';
}

class BashKernel final : public Kernel {
 public:
  BashKernel(const Console& console, const Environment& environment, std::string directory)
      : console_(console), environment_(environment), directory_(std::move(directory)) {}

  pid_t pid() const override { return script_ > 0 ? script_ : shell_; }

  void send(const Frame& frame) override {
    if (frame.type == CLOCHE_FRAME_REQUEST) {
      answer(frame);
    } else if (frame.type == CLOCHE_FRAME_RUN) {
      run_ = frame.id;
      if (const auto begun = begin(frame); !begun) {
        const Value error = Value::Map{{"name", "OSError"}, {"message", begun.error().message}};
        const Value result = Value::Map{{"status", "error"}, {"exit_code", 126}, {"error", error}};
        finish({CLOCHE_FRAME_RESULT, run_, *encode_value(result, kLargestMessage)});
      }
    }
  }

  void watch(Poller& poller) override {
    if (!unwritten_.empty()) {
      const ssize_t count = ::write(commands_.get(), unwritten_.data(), unwritten_.size());
      unwritten_.erase(0, std::max<ssize_t>(count, 0));
    }
    poller.watch(unwritten_.empty() ? -1 : commands_.get(), POLLOUT);
    poller.watch(reports_.get(), POLLIN);
  }

  std::vector<Frame> receive() override {
    read_reports();
    return std::exchange(said_, {});
  }

  void abandon_run() override {
    if (script_ < 0 && shell_ > 0) {
      ::kill(shell_, SIGPWR);
    }
  }

  bool outlives_process(int wait_status) override {
    if (std::exchange(script_, -1) < 0) {
      read_reports();
      answer_save();
      shell_ = -1;
      commands_.reset();
      reports_.reset();
      unwritten_.clear();
      unread_.clear();
      if (state_.empty()) {
        return false;
      }
    }
    finish(exit_result(run_, exit_code_of(wait_status), false));
    return true;
  }

 private:
  void answer(const Frame& frame) {
    const auto request = decode_value(frame.payload, kLargestMessage);
    const std::string_view operation = request ? request->items().at(0).text() : "";
    Value value = Value::Map{{"matches", Value::List{}}, {"start", 0}, {"end", 0}};
    if (operation == "save_variables" && shell_ > 0) {
      saving_ = frame.id;
      // In a subshell, which keeps the shell's own options as they are. The answer waits for its
      // end, or the host might list it next among the processes that a fork lacks.
      unwritten_ += cat("(set +eux; __cloche_save) >&", kReports,
                        R"( 2>/dev/null; builtin printf 'saved\0' >&)", kReports, '\n');
      return;
    }
    if (operation == "save_variables") {
      value = Value::Map{{"shell", Value::Bytes{state_}}};
    } else if (operation == "load_variables") {
      state_ = request->items().at(1)["shell"].bytes();
    }
    said_.push_back({CLOCHE_FRAME_RESULT, frame.id, encode_answer(value)});
  }

  Expected<void> begin(const Frame& frame) {
    const Value request = CLOCHE_TAKE(decode_value(frame.payload, kLargestMessage));
    const std::string code = text_of(request["code"]);
    if (!request["script"].is_null()) {
      return start_script(code, request["script"]);
    }
    if (shell_ < 0) {
      CLOCHE_TRY(start_shell());
    }
    unwritten_ += cat("__cloche_run=", run_, "; ", assignments(request["inputs"]),
                      R"(builtin printf 'started\0' >&)", kReports, "; ",
                      source_command(code, prefix_for(request["env"])), " <&", kCellInput, " 2>&",
                      kCellErrors, '\n');
    return {};
  }

  Expected<void> start_script(const std::string& code, const Value& script) {
    const std::string_view filename = script["filename"].text();
    Child child{{"bash", "-c", code, "bash"}, environment_, {}, console_.descriptors()};
    if (filename != "-c") {
      std::string folder = "/tmp/.script-XXXXXX";
      if (::mkdtemp(folder.data()) == nullptr) {
        return errno_error("cannot store the script");
      }
      const std::string path = cat(folder, '/', filename.substr(filename.rfind('/') + 1));
      CLOCHE_TRY(replace_file(path, code, 0755));
      child.arguments = {"bash", path};
    }
    for (std::string& argument : texts_of(script["arguments"])) {
      child.arguments.push_back(std::move(argument));
    }
    script_ = CLOCHE_TAKE(start(child)).pid;
    said_.push_back({CLOCHE_FRAME_STARTED, run_, {}});
    return {};
  }

  Expected<void> start_shell() {
    Pipe commands = CLOCHE_TAKE(make_pipe());
    Pipe reports = CLOCHE_TAKE(make_pipe());
    // Prompts and notices go to the shell's own standard error, which nobody hears.
    const Fd null = CLOCHE_TAKE(open_file("/dev/null", O_WRONLY));
    const std::map<int, int> console = console_.descriptors();
    shell_ = CLOCHE_TAKE(start({{"bash", "--norc", "--noprofile", "--noediting", "+H", "+m", "-i"},
                                environment_,
                                std::exchange(directory_, {}),
                                {{0, commands.read.get()},
                                 {1, console.at(1)},
                                 {2, null.get()},
                                 {kReports, reports.write.get()},
                                 {kCellInput, console.at(0)},
                                 {kCellErrors, console.at(2)}}}))
                 .pid;
    commands_ = std::move(commands.write);
    reports_ = std::move(reports.read);
    set_nonblocking(commands_.get());
    set_nonblocking(reports_.get());
    unwritten_ = cat(kPrelude, source_command(std::exchange(state_, {})), '\n');
    return {};
  }

  void answer_save() {
    if (!saved_.empty()) {
      const Value saved = Value::Map{{"shell", Value::Bytes{std::exchange(saved_, {})}}};
      said_.push_back({CLOCHE_FRAME_RESULT, std::exchange(saving_, 0), encode_answer(saved)});
    }
  }

  void read_reports() {
    std::array<char, 4096> buffer;
    ssize_t count = -1;
    while (reports_ && (count = ::read(reports_.get(), buffer.data(), buffer.size())) > 0) {
      unread_.append(buffer.data(), static_cast<std::size_t>(count));
    }
    if (count == 0) {
      reports_.reset();
    }
    for (std::size_t end = 0; (end = unread_.find('\0')) != std::string::npos;) {
      const std::string report = unread_.substr(0, end);
      unread_.erase(0, end + 1);
      if (report.starts_with("state ") && saving_ != 0) {
        saved_ = report.substr(report.find(' '));
      } else if (report == "saved") {
        answer_save();
      } else if (report.starts_with("state ")) {
        state_ = report.substr(report.find(' '));
      } else if (report == "started") {
        said_.push_back({CLOCHE_FRAME_STARTED, run_, {}});
      } else if (number_after(report, "done") == run_) {
        finish(exit_result(run_, static_cast<int>(number_after(report, "status")), false));
      }
    }
  }

  void finish(Frame result) {
    if (std::exchange(run_, 0) != 0) {
      said_.push_back(std::move(result));
    }
  }

  const Console& console_;
  const Environment& environment_;
  /// Where the first shell starts. Later ones go on from its state.
  std::string directory_;
  pid_t shell_ = -1;
  pid_t script_ = -1;
  Fd commands_;
  Fd reports_;
  std::string unwritten_;
  std::string unread_;
  /// Commands that restore what the last shell had when it exited.
  std::string state_;
  /// The run that is open, or 0.
  std::uint32_t run_ = 0;
  /// The request for its state that is open, or 0.
  std::uint32_t saving_ = 0;
  /// The state that is to answer it.
  std::string saved_;
  std::vector<Frame> said_;
};

}  // namespace

std::unique_ptr<Kernel> make_bash_kernel(const Console& console, const Environment& environment,
                                         std::string directory) {
  return std::make_unique<BashKernel>(console, environment, std::move(directory));
}

}  // namespace cloche::agent

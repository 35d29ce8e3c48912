#include "doors/cli/repl_editor.h"

#include <dlfcn.h>
#include <histedit.h>

#include <algorithm>
#include <clocale>
#include <cwchar>

#include "base/errors.h"

namespace cloche::cli {
namespace {

constexpr int kHistoryLines = 1000;
constexpr std::size_t kMaxListed = 200;
constexpr std::size_t kListWidth = 80;

struct Library {
  bool whole = true;

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared, not evaluated.
#define CLOCHE_SYMBOL(name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(find(#name));
  // NOLINTEND(bugprone-macro-parentheses)
  CLOCHE_LIBEDIT_FUNCTIONS(CLOCHE_SYMBOL)
#undef CLOCHE_SYMBOL

  void* find(const char* name) {
    void* symbol = whole ? find_in_libedit(name) : nullptr;
    whole = symbol != nullptr;
    return symbol;
  }
};

std::size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string common_start(const std::vector<std::string>& matches) {
  std::string common = matches[0];
  for (const std::string& match : matches) {
    common.erase(std::ranges::mismatch(common, match).in1, common.end());
  }
  common.resize(common.size() - incomplete_utf8_suffix(common));
  return common;
}

std::string list_matches(const std::vector<std::string>& matches) {
  std::string text = "\n";
  std::size_t column = 0;
  for (std::size_t i = 0; i < std::min(matches.size(), kMaxListed); ++i) {
    if (column > 0 && column + matches[i].size() >= kListWidth) {
      text += '\n';
      column = 0;
    }
    text += printable(matches[i]) + "  ";
    column += matches[i].size() + 2;
  }
  return text + (matches.size() > kMaxListed ? "...\n" : "\n");
}

class Libedit final : public Editor {
 public:
  Libedit(const Library& library, Input& input, std::string history_file, Completer completer)
      : library_(library),
        input_(input),
        history_file_(std::move(history_file)),
        completer_(std::move(completer)),
        line_(library.el_init("cloche", stdin, stdout, stderr)),
        history_(library.history_init()) {
    current = this;
    use_history(H_SETSIZE, kHistoryLines);
    use_history(H_SETUNIQUE, 1);
    use_history(H_LOAD, history_file_.c_str());
    library_.el_set(line_, EL_EDITOR, "emacs");
    library_.el_set(line_, EL_HIST, library_.history, history_);
    library_.el_set(line_, EL_PROMPT, +[](EditLine*) { return current->prompt_.c_str(); });
    library_.el_set(line_, EL_GETCFN, +[](EditLine*, wchar_t* out) { return current->read(out); });
    library_.el_set(
        line_, EL_ADDFN, "complete", "Complete a name",
        +[](EditLine*, int) { return current->complete(); });
    for (const auto& [key, action] : {std::pair("^I", "complete"),
                                      {"^R", "em-inc-search-prev"},
                                      {"^W", "ed-delete-prev-word"},
                                      {"\\e[3~", "ed-delete-next-char"}}) {
      library_.el_set(line_, EL_BIND, key, action, nullptr);
    }
    library_.el_source(line_, nullptr);
  }
  Libedit(const Libedit&) = delete;
  Libedit& operator=(const Libedit&) = delete;
  ~Libedit() override {
    library_.el_end(line_);
    library_.history_end(history_);
  }

  std::optional<std::string> read_line(const std::string& prompt) override {
    prompt_ = prompt;
    library_.el_resize(line_);
    // Else the prompt would show first, and the terminal itself would echo a quick answer.
    library_.el_set(line_, EL_PREP_TERM, 1);
    int count = 0;
    const char* text = library_.el_gets(line_, &count);
    if (text == nullptr || count <= 0) {
      return std::nullopt;
    }
    return std::string(trim_end(text, "\r\n"));
  }

  void remember(const std::string& line) override {
    use_history(H_ENTER, line.c_str());
    use_history(H_SAVE, history_file_.c_str());
  }

 private:
  /// History is a convenience: a file that cannot be read or written does not stop the prompt.
  void use_history(int operation, auto argument) {
    HistEvent event{};
    library_.history(history_, &event, operation, argument);
  }

  int read(wchar_t* out) {
    std::mbstate_t state{};
    while (const std::optional<char> byte = input_.next_byte()) {
      const auto taken = static_cast<ssize_t>(std::mbrtowc(out, &*byte, 1, &state));
      if (taken >= 0) {
        return 1;
      }
      if (taken == -1) {
        state = {};
      }
    }
    return -1;
  }

  unsigned char complete() {
    const LineInfo* info = library_.el_line(line_);
    const std::string typed(info->buffer, info->cursor);
    if (typed.find_first_not_of(' ') == std::string::npos) {
      library_.el_insertstr(line_, "    ");
      return CC_REFRESH;
    }
    const std::size_t cursor = count_characters(typed);
    const Completions found = completer_(typed, cursor);
    if (found.matches.empty() || found.start > cursor) {
      return CC_REFRESH_BEEP;
    }
    // Matches come from the guest, which must not get to type control characters.
    const std::string common = common_start(found.matches);
    const bool safe = printable(common) == common && common.find('\n') == std::string::npos;
    if (safe && count_characters(common) > cursor - found.start) {
      library_.el_deletestr(line_, static_cast<int>(cursor - found.start));
      library_.el_insertstr(line_, common.c_str());
      return CC_REFRESH;
    }
    if (found.matches.size() == 1) {
      return CC_NORM;
    }
    std::fputs(list_matches(found.matches).c_str(), stdout);
    return CC_REDISPLAY;
  }

  /// The one that libedit's callbacks are for: a process has one terminal.
  static inline Libedit* current = nullptr;

  Library library_;
  Input& input_;
  std::string history_file_;
  Completer completer_;
  std::string prompt_;
  EditLine* line_;
  History* history_;
};

}  // namespace

[[gnu::weak]] void* find_in_libedit(const char* name) {
  // Debian's name, then that of most other systems.
  for (const char* file : {"libedit.so.2", "libedit.so.0"}) {
    if (void* library = ::dlopen(file, RTLD_NOW)) {
      return ::dlsym(library, name);
    }
  }
  return nullptr;
}

Expected<std::unique_ptr<Editor>> Editor::open(Input& input, std::string history_file,
                                               Completer completer) {
  const Library library;
  if (!library.whole) {
    return fail("no line editing or history: libedit is not installed (on Debian, libedit2)");
  }
  // In the C locale libedit would drop every character beyond ASCII.
  if (std::setlocale(LC_CTYPE, "") == nullptr || MB_CUR_MAX == 1) {
    std::setlocale(LC_CTYPE, "C.UTF-8");
  }
  return std::make_unique<Libedit>(library, input, std::move(history_file), std::move(completer));
}

}  // namespace cloche::cli

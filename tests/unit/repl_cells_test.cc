#include "doors/cli/repl_cells.h"

#include <gtest/gtest.h>

namespace cloche::cli {
namespace {

/// Each cell must be unfinished after every line but its last.
void expect_cells(Language language, std::initializer_list<std::string_view> cells) {
  for (const std::string_view cell : cells) {
    for (std::size_t end = 0; (end = cell.find('\n', end) + 1) != 0;) {
      EXPECT_EQ(is_unfinished(cell.substr(0, end), language), end < cell.size())
          << cell.substr(0, end);
    }
  }
}

TEST(ReplCells, Python) {
  expect_cells(
      Language::kPython,
      {"1 + 1\n", "x = '(' # [\n", "x = [1,\n\n  2]\n", "s = '''a\n\nb'''\n", "1 + \\\n2\n",
       "def f():  # note\n  # more\n  return 1\n\n", "@cache\ndef f():\n  pass\nf()\n",
       "if x: y\nelse: z\n", "print('oops)\n", "d = {1: 2}\n", "  1\n", "''\n"});
}

TEST(ReplCells, JavaScript) {
  expect_cells(Language::kJavaScript,
               {"function f() {\n\n  return 1\n}\n", "`a\n${b}`\n", "/[(/]\\(/.test(x) // (\n",
                "const f = x =>\n  x\n", "a / (b\n/ c)\n", "i++\n", "/* a\n*/ 1\n", "1 +\n2\n"});
}

TEST(ReplCells, Shell) {
  expect_cells(
      Language::kBash,
      {"for f in *; do\n  if true; then echo done; fi\ndone\n", "echo if $# # it's\n",
       "cat <<'END'\nit's (\nEND\n", "ls |\nwc\n", "echo 'a\\'\n", "echo \"a\nb\"\n",
       "case $x in\n  a) echo;;\nesac\n", "f() {\n  echo $((1 << 2))\n}\n", "cat <<< hi\n"});
}

TEST(ReplCells, TextThatHasArrivedMayContinueACell) {
  EXPECT_TRUE(continues_cell("\n    return 1\n", Language::kPython));
  EXPECT_TRUE(continues_cell("else {", Language::kJavaScript));
  EXPECT_FALSE(continues_cell("\nelsewhere()\n", Language::kPython));
  EXPECT_FALSE(continues_cell("\n  ", Language::kPython));
}

}  // namespace
}  // namespace cloche::cli

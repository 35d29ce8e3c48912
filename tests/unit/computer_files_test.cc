// What the computers of all tiers do alike, and what the wasm tier's does otherwise.
#include <filesystem>

#include "computer_fixture.h"

namespace cloche::test {
namespace {

using testing::HasSubstr;

class ComputerFiles : public ComputerTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "wasm") {
      options_ = {.timeout = kPatience, .state_dir = folder_ / "state"};
    }
    std::filesystem::create_directories(folder_ / "shown");
  }
  ~ComputerFiles() override { std::filesystem::remove_all(folder_); }

  const std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / ("cloche-computer-" + std::to_string(::getpid()));
};

INSTANTIATE_TEST_SUITE_P(Tiers, ComputerFiles, testing::Values("native", "wasm"),
                         [](const auto& named) { return named.param; });

TEST_P(ComputerFiles, AreWrittenAndReadInRanges) {
  const std::string large = std::string(2 << 20, 'a') + "end";
  must(computer().write("new/folder/file", 0, large));
  must(computer().write("/work/new/folder/file", large.size(), "ing"));
  EXPECT_EQ(must(computer().read("new/folder/file", 2 << 20, 100)), "ending");
  EXPECT_TRUE(content_of("new/folder/file") == large + "ing");
  must(computer().write("new/folder/file", 0, ""));
  EXPECT_EQ(content_of("new/folder/file"), "");

  EXPECT_EQ(code_of(computer().read("missing", 0, 1)), ENOENT);
  EXPECT_EQ(code_of(computer().read("new", 0, 1)), EISDIR);
  EXPECT_EQ(code_of(computer().write("new", 0, "x")), EISDIR);
  EXPECT_EQ(code_of(computer().read("/dev/zero", 0, 1)), EINVAL);
  EXPECT_EQ(code_of(computer().stat(std::string("a\0b", 3))), EINVAL);
  EXPECT_EQ(code_of(computer().stat("\xff")), EINVAL);
}

TEST_P(ComputerFiles, AreListedMovedAndRemoved) {
  must(computer().make_directory("/tmp/a/b"));
  EXPECT_EQ(code_of(computer().make_directory("/tmp/a/b")), EEXIST);
  must(computer().write("/tmp/a/file", 0, "12345"));
  run(python(), "import os; os.symlink('file', '/tmp/a/link'); os.chmod('/tmp/a/file', 0o600)");
  must(computer().move("/tmp/a", "/home/user/new/a"));
  EXPECT_EQ(code_of(computer().stat("/tmp/a")), ENOENT);

  const std::vector<FileStatus> entries = must(computer().list("../home/./user/new/a/"));
  ASSERT_EQ(entries.size(), 3);
  EXPECT_EQ(entries[0].type, "directory");
  EXPECT_EQ(entries[1].path, "/home/user/new/a/file");
  EXPECT_EQ(entries[1].size, 5);
  EXPECT_EQ(entries[1].mode, 0600);
  EXPECT_THAT(entries[1].owner, testing::AnyOf("user", "root"));
  EXPECT_GT(entries[1].modified, 1e9);
  EXPECT_EQ(must(computer().stat(entries[2].path)).link_target, "file");
  EXPECT_EQ(must(computer().stat("/")).path, "/");

  must(computer().remove("/home/user/new"));
  EXPECT_EQ(code_of(computer().remove("/home/user/new")), ENOENT);
}

TEST_P(ComputerFiles, OutlastASnapshotWithoutMemoryButForMounts) {
  options_.mounts = {{folder_ / "shown", "shown", true}};
  must(computer().write("shown/of-the-host", 0, "x"));
  run(python(), R"(import os
x = 1
os.makedirs("deep/er"); open("deep/er/file", "w").write("kept"); os.chmod("deep/er/file", 0o750)
os.symlink("nowhere", "/tmp/link"); os.utime("deep", (1000, 1000)))");
  const std::string snapshot = must(computer().snapshot(false));
  options_.mounts.clear();
  restore(snapshot);
  EXPECT_EQ(content_of("/home/user/deep/er/file"), "kept");
  EXPECT_EQ(must(computer().stat("/home/user/deep/er/file")).mode, 0750);
  EXPECT_EQ(must(computer().stat("/home/user/deep")).modified, 1000);
  EXPECT_EQ(must(computer().stat("/tmp/link")).link_target, "nowhere");
  EXPECT_FALSE(computer().stat("shown/of-the-host"));
  EXPECT_EQ(run(python(), "'x' in globals()").value, Value(false));

  EXPECT_FALSE(Computer::restore(snapshot.substr(0, snapshot.size() - 1), options_));
  EXPECT_EQ(code_of(Computer::restore("something else", options_)), EINVAL);
  const Tier other = options_.tier == Tier::kWasm ? Tier::kJail : Tier::kWasm;
  EXPECT_THAT(Computer::restore(snapshot, {.tier = other}).error().message,
              HasSubstr(name_of(options_.tier)));
}

TEST_P(ComputerFiles, OutlastARestartOfTheContext) {
  const Computer::Cell cell{"import os; x = 1; open('file', 'w').write(os.environ['A'])",
                            {{"A", "kept"}}};
  must(computer().execute(python(), cell));
  EXPECT_EQ(run(python(), "'A' in os.environ").value, Value(false));
  must(computer().restart_context(python()));
  EXPECT_EQ(run(python(), "f\"{'x' in globals()} {open('file').read()}\"").value,
            Value("False kept"));
}

class WasmComputer : public ComputerFiles {};
INSTANTIATE_TEST_SUITE_P(Tiers, WasmComputer, testing::Values("wasm"),
                         [](const auto& named) { return named.param; });

TEST_P(WasmComputer, KeepsVariablesAndNamesATierForTheRest) {
  std::vector<bool> are_values;
  must(computer().execute(
      python(), {.code = "class R:\n  def _repr_html_(self): return '<b>'\nx = 1; display(2); R()",
                 .on_display = [&](const Value&, bool is) { are_values.push_back(is); }}));
  EXPECT_THAT(are_values, testing::ElementsAre(false, true));
  restore(must(computer().snapshot(true)));
  EXPECT_EQ(run(python(), "x").value, Value(1));

  EXPECT_THAT(computer().spawn({{"true"}}).error().message, HasSubstr("jail"));
  EXPECT_EQ(code_of(computer().connect(80)), ENOTSUP);
  EXPECT_EQ(code_of(computer().watch("/tmp", false)), ENOTSUP);
  EXPECT_EQ(code_of(computer().default_context(Language::kBash)), ENOTSUP);
  computer().close();
  EXPECT_EQ(code_of(computer().stat("/")), EPIPE);
}

}  // namespace
}  // namespace cloche::test

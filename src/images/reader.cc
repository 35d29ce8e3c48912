#include "images/reader.h"

#include "base/errors.h"
#include "base/fd.h"
#include "base/long_step.h"
#include "base/paths.h"
#include "base/process.h"
#include "confine/reader_wall.h"
#include "images/build_program.h"
#include "wire/value_codec.h"

namespace cloche::image {

Expected<Value> run_reader(const std::vector<std::string>& job, int input, int output, int base) {
  Pipe answers = CLOCHE_TAKE(make_pipe());
  const LongStep step("working on the image");
  Pipe progress = CLOCHE_TAKE(make_pipe());
  Command command{.arguments = {CLOCHE_TAKE(runtime_file("cloche-reader"))},
                  .descriptors = std::vector(kReaderBase + 1, -1)};
  command.arguments.insert(command.arguments.end(), job.begin(), job.end());
  command.descriptors[kReaderInput] = input;
  command.descriptors[STDOUT_FILENO] = answers.write.get();
  command.descriptors[STDERR_FILENO] = progress.write.get();
  command.descriptors[kReaderOutput] = output;
  command.descriptors[kReaderBase] = base;
  Process reader = CLOCHE_TAKE(Process::start(command));
  answers.write.reset();
  progress.write.reset();

  CLOCHE_TRY(read_lines(progress.read.get(), "the reader of images", [](const std::string& line) {
    (void)write_all(STDERR_FILENO, line + '\n');
  }));
  const std::string encoded =
      CLOCHE_TAKE(read_all(answers.read.get(), kLargestReaderAnswer, "the reader's answer"));
  if (const int status = reader.wait(); status != 0) {
    return fail("the reader of images ", describe_wait_status(status));
  }
  Value answer = CLOCHE_TAKE(decode_value(encoded, kLargestReaderAnswer));
  if (!answer["error"].is_null()) {
    return Error{printable(answer["error"].text()), static_cast<int>(answer["code"].integer())};
  }
  return answer;
}

}  // namespace cloche::image

// cloche-image: the build's tool for making a guest out of a linked module.
//
//   cloche-image strip LINKED OUTPUT                     the module without its data
//   cloche-image boot WORKER LINKED CODE FILES OUTPUT    the image, booted with FILES as its root
#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "base/errors.h"
#include "base/fd.h"
#include "tiers/wasm/image.h"
#include "tiers/wasm/patch.h"
#include "tiers/wasm/programs/linked_module.h"
#include "tiers/wasm/worker_process.h"
#include "wire/value_codec.h"

namespace cloche::wasm {
namespace {

namespace fs = std::filesystem;

constexpr auto kBootTime = std::chrono::minutes(20);

Expected<std::string> encode_files(const std::string& root) {
  std::vector<fs::path> paths;
  for (const auto& entry :
       fs::recursive_directory_iterator(root, fs::directory_options::follow_directory_symlink)) {
    if (entry.is_regular_file()) {
      paths.push_back(entry.path());
    }
  }
  std::ranges::sort(paths, {}, &fs::path::native);
  Value::List files;
  for (const fs::path& path : paths) {
    Value::Bytes content{CLOCHE_TAKE(read_file(path, kLargestImage))};
    files.emplace_back(
        Value::List{"/" + path.lexically_relative(root).native(), std::move(content)});
  }
  return encode_value(files, kLargestImage);
}

std::string image_bytes(const ImageHeader& header, std::string_view memory) {
  std::string image(bytes_of(header));
  image.resize(kImageMemoryOffset);
  return image += memory;
}

/// Passes the guest's output on, and returns the answer to `boot`.
Expected<Value> await_boot(WorkerProcess& worker) {
  for (;;) {
    const Frame frame = CLOCHE_TAKE(worker.receive(Clock::now() + kBootTime));
    if (frame.type == CLOCHE_FRAME_STDOUT || frame.type == CLOCHE_FRAME_STDERR) {
      CLOCHE_TRY(write_all(STDERR_FILENO, frame.payload));
    } else if (frame.type == CLOCHE_FRAME_RESULT) {
      const Value answer = CLOCHE_TAKE(decode_value(frame.payload, kLargestImage));
      if (answer.items().size() != 2 || !answer.items()[0].flag()) {
        return fail("the guest did not boot");
      }
      CLOCHE_TRY(worker.await(kIdle, Clock::now() + kBootTime));
      return answer.items()[1];
    }
  }
}

Expected<void> boot(const std::vector<std::string>& arguments) {
  const std::string& output = arguments[4];
  SplitModule split =
      CLOCHE_TAKE(split_module(CLOCHE_TAKE(read_file(arguments[1], kLargestImage))));
  ImageHeader header{.memory_size = split.memory.size()};
  const std::string cold_image = output + ".cold";
  CLOCHE_TRY(replace_file(cold_image, image_bytes(header, split.memory), 0644));
  auto started = WorkerProcess::start(
      arguments[0], {.image = cold_image, .code = arguments[2], .memory_limit = kLargestImage});
  fs::remove(cold_image);
  CLOCHE_TRY(started);
  WorkerProcess& worker = **started;

  worker.channel().queue(CLOCHE_FRAME_BOOT, 0, CLOCHE_TAKE(encode_files(arguments[3])));
  const Value answer = CLOCHE_TAKE(await_boot(worker));
  const Checkpoint booted = CLOCHE_TAKE(worker.checkpoint());

  header.memory_size = booted.state.memory_size;
  split.memory.resize(header.memory_size);
  ByteReader patches(booted.patches);
  while (const auto patch = read_patch(patches)) {
    split.memory.replace(patch->address, patch->bytes.size(), patch->bytes);
  }
  header.read_only_address = answer["read_only"].items().at(0).integer();
  header.read_only_size = answer["read_only"].items().at(1).integer();
  for (const Value& write : answer["interrupt"].items()) {
    header.interrupts.at(header.interrupt_count++) = {
        static_cast<std::uint32_t>(write.items().at(0).integer()),
        static_cast<std::uint32_t>(write.items().at(1).integer())};
  }
  guest_id(split.without_data, image_bytes(header, split.memory))
      .copy(header.id.data(), header.id.size());
  return replace_file(output, image_bytes(header, split.memory), 0644);
}

Expected<void> strip(const std::string& linked, const std::string& output) {
  const SplitModule split =
      CLOCHE_TAKE(split_module(CLOCHE_TAKE(read_file(linked, kLargestImage))));
  return replace_file(output, split.without_data, 0644);
}

Expected<void> dispatch(std::string_view verb, const std::vector<std::string>& arguments) {
  if (verb == "strip" && arguments.size() == 2) {
    return strip(arguments[0], arguments[1]);
  }
  if (verb == "boot" && arguments.size() == 5) {
    return boot(arguments);
  }
  return fail("usage: cloche-image (strip LINKED OUTPUT | boot WORKER LINKED CODE FILES OUTPUT)");
}

}  // namespace
}  // namespace cloche::wasm

int main(int count, char** arguments) {
  const auto done = cloche::wasm::dispatch(count > 1 ? arguments[1] : "",
                                           {arguments + std::min(count, 2), arguments + count});
  if (!done) {
    std::fprintf(stderr, "cloche-image: %s\n", done.error().message.c_str());
  }
  return done ? 0 : 1;
}

// cloche-image: the build's tool for making a guest out of a linked module.
//
//   cloche-image strip LINKED OUTPUT                     the module without its data
//   cloche-image boot WORKER LINKED CODE FILES OUTPUT    the image, booted with FILES as its root
//   cloche-image train WORKER LINKED CODE FILES OUTPUT PROGRAM
//                                                        the bare memory, after PROGRAM has run too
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

/// Sends a frame, passes the guest's output on, and returns its result.
Expected<Value> ask(WorkerProcess& worker, std::uint32_t type, const std::string& payload) {
  worker.channel().queue(type, 0, payload);
  for (;;) {
    const Frame frame = CLOCHE_TAKE(worker.receive(Clock::now() + kBootTime));
    if (frame.type == CLOCHE_FRAME_STDOUT || frame.type == CLOCHE_FRAME_STDERR) {
      CLOCHE_TRY(write_all(STDERR_FILENO, frame.payload));
    } else if (frame.type == CLOCHE_FRAME_RESULT) {
      CLOCHE_TRY(worker.await(kIdle, Clock::now() + kBootTime));
      return decode_value(frame.payload, kLargestImage);
    }
  }
}

struct Booted {
  /// The module as it was linked.
  SplitModule split;
  std::unique_ptr<WorkerProcess> worker;
  Value layout;
};

Expected<Booted> start_and_boot(const std::vector<std::string>& arguments) {
  SplitModule split =
      CLOCHE_TAKE(split_module(CLOCHE_TAKE(read_file(arguments[1], kLargestImage))));
  const std::string cold_image = arguments[4] + ".cold";
  CLOCHE_TRY(replace_file(cold_image,
                          image_bytes({.memory_size = split.memory.size()}, split.memory), 0644));
  auto started = WorkerProcess::start(
      arguments[0], {.image = cold_image, .code = arguments[2], .memory_limit = kLargestImage});
  fs::remove(cold_image);
  CLOCHE_TRY(started);

  const std::string files = CLOCHE_TAKE(encode_files(arguments[3]));
  const Value answer = CLOCHE_TAKE(ask(**started, CLOCHE_FRAME_BOOT, files));
  if (answer.items().size() != 2 || !answer.items()[0].flag()) {
    return fail("the guest did not boot");
  }
  return Booted{std::move(split), std::move(*started), answer.items()[1]};
}

Expected<std::string> present_memory(const Booted& booted) {
  const Checkpoint checkpoint = CLOCHE_TAKE(booted.worker->checkpoint());
  std::string memory = booted.split.memory;
  memory.resize(checkpoint.state.memory_size);
  ByteReader patches(checkpoint.patches);
  while (const auto patch = read_patch(patches)) {
    memory.replace(patch->address, patch->bytes.size(), patch->bytes);
  }
  return memory;
}

Expected<void> train(const std::vector<std::string>& arguments) {
  const Booted booted = CLOCHE_TAKE(start_and_boot(arguments));
  const Value::Map run{{"code", CLOCHE_TAKE(read_file(arguments[5], kLargestImage))}};
  const std::string payload = CLOCHE_TAKE(encode_value(run, kLargestImage));
  const Value result = CLOCHE_TAKE(ask(*booted.worker, CLOCHE_FRAME_RUN, payload));
  if (result["status"].text() != "ok") {
    return fail(arguments[5] + " failed: " + std::string(result["error"]["traceback"].text()));
  }
  return replace_file(arguments[4], CLOCHE_TAKE(present_memory(booted)), 0644);
}

Expected<void> boot(const std::vector<std::string>& arguments) {
  const Booted booted = CLOCHE_TAKE(start_and_boot(arguments));
  const std::string memory = CLOCHE_TAKE(present_memory(booted));
  const Value& answer = booted.layout;
  ImageHeader header{.memory_size = memory.size()};
  header.read_only_address = answer["read_only"].items().at(0).integer();
  header.read_only_size = answer["read_only"].items().at(1).integer();
  for (const Value& write : answer["interrupt"].items()) {
    header.interrupts.at(header.interrupt_count++) = {
        static_cast<std::uint32_t>(write.items().at(0).integer()),
        static_cast<std::uint32_t>(write.items().at(1).integer())};
  }
  guest_id(booted.split.without_data, image_bytes(header, memory))
      .copy(header.id.data(), header.id.size());
  return replace_file(arguments[4], image_bytes(header, memory), 0644);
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
  if (verb == "train" && arguments.size() == 6) {
    return train(arguments);
  }
  return fail(
      "usage: cloche-image (strip LINKED OUTPUT | boot WORKER LINKED CODE FILES OUTPUT | "
      "train WORKER LINKED CODE FILES OUTPUT PROGRAM)");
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

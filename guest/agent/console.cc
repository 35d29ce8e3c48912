#include "console.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/errors.h"
#include "wire/value_codec.h"

namespace cloche::agent {
namespace {

constexpr std::size_t kPiece = CLOCHE_MAX_OUTPUT_FRAME;
/// With this much that the host has not taken, writers are left to wait.
constexpr std::size_t kLargestBacklog = 2 * kPiece;

std::string read_waiting(int pipe) {
  int waiting = 0;
  ::ioctl(pipe, FIONREAD, &waiting);
  std::string data(static_cast<std::size_t>(waiting), '\0');
  if (waiting > 0) {
    data.resize(std::max<ssize_t>(::read(pipe, data.data(), data.size()), 0));
  }
  return data;
}

/// Another descriptor for the same pipe, with flags of its own.
Fd reopen(const Fd& pipe, int flags) {
  return Fd(::open(cat("/proc/self/fd/", pipe.get()).c_str(), flags | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace

Expected<Console> Console::create(Channel& host) {
  Console console(host);
  for (Pipe& output : console.outputs_) {
    output = CLOCHE_TAKE(make_pipe());
    set_nonblocking(output.read.get());
  }
  console.input_.read = CLOCHE_TAKE(make_pipe()).read;
  return console;
}

std::map<int, int> Console::descriptors() const {
  return {{0, input_.read.get()}, {1, outputs_[0].write.get()}, {2, outputs_[1].write.get()}};
}

void Console::begin_run(bool has_input) {
  running_ = true;
  if (has_input) {
    input_.write = reopen(input_.read, O_WRONLY);
    feed_input();
  }
}

void Console::end_run() {
  drain();
  running_ = false;
  input_.write.reset();
  unwritten_.clear();
  if (input_call_ != kFirstCall) {
    read_waiting(reopen(input_.read, O_RDONLY).get());
  }
}

void Console::drain() {
  if (running_) {
    forward(0);
    forward(1);
  }
}

std::string Console::take_errors() { return to_valid_utf8(read_waiting(outputs_[1].read.get())); }

void Console::take_reply(const Frame& reply) {
  if (reply.id != input_call_ || !input_.write) {
    return;
  }
  const auto answer = decode_value(reply.payload, 4 * kPiece);
  const auto* data =
      answer && answer->items().size() == 2 ? answer->items()[1].get<Value::Bytes>() : nullptr;
  if (data == nullptr || data->data.empty()) {
    input_.write.reset();
  } else {
    unwritten_ = data->data;
  }
}

void Console::watch(Poller& poller) const {
  if (dropping_ || (running_ && host_->backlog() < kLargestBacklog)) {
    for (const Pipe& output : outputs_) {
      poller.watch(output.read.get(), POLLIN);
    }
  }
  if (!unwritten_.empty()) {
    poller.watch(input_.write.get(), POLLOUT);
  }
}

void Console::pump(const Poller& poller) {
  for (std::size_t stream = 0; stream < outputs_.size(); ++stream) {
    if (!poller.ready(outputs_[stream].read.get())) {
      continue;
    }
    if (running_) {
      forward(stream);
    } else if (dropping_) {
      read_waiting(outputs_[stream].read.get());
    }
  }
  if (!unwritten_.empty() && poller.ready(input_.write.get(), POLLOUT)) {
    feed_input();
  }
}

void Console::forward(std::size_t stream) {
  const std::string data = read_waiting(outputs_[stream].read.get());
  for (std::size_t offset = 0; offset < data.size(); offset += kPiece) {
    host_->queue(stream == 0 ? CLOCHE_FRAME_STDOUT : CLOCHE_FRAME_STDERR, 0,
                 std::string_view(data).substr(offset, kPiece));
  }
}

void Console::feed_input() {
  const ssize_t count = ::write(input_.write.get(), unwritten_.data(), unwritten_.size());
  unwritten_.erase(0, std::max<ssize_t>(count, 0));
  if (unwritten_.empty()) {
    input_call_ = (input_call_ + 1) | kFirstCall;
    host_->queue(CLOCHE_FRAME_CALL, input_call_,
                 *encode_value(Value::List{"stdin", kPiece}, kPiece));
  }
}

}  // namespace cloche::agent

#include "call.h"

#include <algorithm>

#include "values.h"

namespace cloche::python {

Call::Call(nb::handle on_output, nb::handle dispatcher, const StopFlag* stop)
    : on_output_(on_output), stop_(stop) {
  options_.should_interrupt = [this] { return should_interrupt(); };
  if (!on_output.is_none()) {
    if (PyCallable_Check(on_output.ptr()) == 0) {
      raise("on_output: expected a function of the stream's name and the text");
    }
    options_.on_output = [this](Stream stream, std::string_view text) { deliver(stream, text); };
  }
  if (!dispatcher.is_none()) {
    options_.context = caller_ = std::make_shared<Caller>(
        Caller{dispatcher, [this](nb::handle exception) { stop_with(exception); }});
  }
}

Call::~Call() {
  if (caller_) {
    *caller_ = {};
  }
}

void Call::set_inputs(nb::handle inputs) {
  if (inputs.is_none()) {
    return;
  }
  Value value = from_python(inputs);
  auto* entries = value.get<Value::Map>();
  const auto is_named = [](const auto& entry) { return entry.first.template get<std::string>(); };
  if (entries == nullptr || !std::ranges::all_of(*entries, is_named)) {
    raise("inputs: expected a dict from variable names to values");
  }
  options_.inputs = std::move(*entries);
}

nb::object Call::perform(const std::function<Expected<Result>(const RunOptions&)>& body) {
  Expected<Result> result = without_gil([&] {
    Expected<Result> ended = body(options_);
    // Large inputs make room for the result's objects.
    options_.inputs.clear();
    return ended;
  });
  if (exception_.is_valid()) {
    raise(exception_);
  }
  Result taken = take(std::move(result));
  nb::object converted = to_python(taken);
  // Freeing millions of parts takes a while too. The usual result is not worth giving up the GIL.
  if (!taken.displays.empty() || !taken.value.items().empty() || !taken.value.entries().empty() ||
      taken.value.get<Value::Tagged>() != nullptr) {
    without_gil([&] { taken = {}; });
  }
  return converted;
}

bool Call::should_interrupt() {
  check_signals(exception_);
  return exception_.is_valid() || (stop_ != nullptr && stop_->raised);
}

void Call::deliver(Stream stream, std::string_view text) {
  const Gil gil;
  if (!gil || exception_.is_valid()) {
    return;
  }
  try {
    call(on_output_, nb::str(stream == Stream::kStdout ? "stdout" : "stderr"), lenient_text(text));
  } catch (const nb::python_error& error) {
    stop_with(error.value());
  }
}

void Call::stop_with(nb::handle exception) {
  if (!exception_.is_valid()) {
    exception_ = nb::borrow(exception);
  }
}

}  // namespace cloche::python

// cloche._native: the C++ API for the package's Python code. cloche/_native.pyi has the types.
#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "call.h"
#include "cloche/session.h"
#include "options.h"
#include "policy/traits.h"
#include "remote.h"
#include "session/computer_requests.h"
#include "session/store/store.h"
#include "trees.h"
#include "values.h"

namespace cloche::python {
namespace {

/// Any object with the buffer protocol, held in place while the GIL is released.
class Buffer {
 public:
  explicit Buffer(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_SIMPLE) != 0) {
      PyErr_Clear();
      raise(std::string("expected bytes, not ") + nb::inst_name(object).c_str());
    }
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }
  std::string_view data() const {
    return {static_cast<const char*>(view_.buf), static_cast<std::size_t>(view_.len)};
  }

 private:
  Py_buffer view_{};
};

nb::bytes to_bytes(const std::string& data) { return nb::bytes(data.data(), data.size()); }

std::string read_code(nb::handle code) { return std::string(without_bom(text_from_python(code))); }

/// As `without_gil`, and Ctrl-C or `stop` ends a wait for a named session, the store or the guest.
template <typename Function>
auto interruptibly(Function function, const StopFlag* stop = nullptr) {
  nb::object exception;
  const InterruptibleWaits waits([&] {
    check_signals(exception);
    return exception.is_valid() || (stop != nullptr && stop->raised);
  });
  auto outcome = without_gil(function);
  if (exception.is_valid()) {
    // It may be a session that opened after all, and closing that may wait for a tool.
    without_gil([&] { const auto unused = std::move(outcome); });
    raise(exception);
  }
  return outcome;
}

class Handle {
 public:
  explicit Handle(Session session) : session_(std::make_unique<Session>(std::move(session))) {}
  Handle(Handle&&) = default;
  ~Handle() {
    if (session_) {
      without_gil([this] {
        close();
        session_.reset();
      });
    }
  }

  Session& session() const { return *session_; }
  bool is_native() const { return traits_of(session_->options().tier).is_native; }
  ComputerRequests& computer() const { return *computer_; }
  void close() const {
    computer_->close();
    session_->close();
  }

  /// Calls a method of the session without the GIL.
  template <typename Method, typename... Arguments>
  auto use(Method method, const Arguments&... arguments) const {
    return interruptibly([&] { return std::invoke(method, *session_, arguments...); });
  }

  /// The same for an operation on a file, whose errors are also `OSError`s.
  template <typename Method, typename... Arguments>
  auto use_file(Method method, nb::handle path, const Arguments&... arguments) const {
    auto outcome = use(method, read_path(path), arguments...);
    if (!outcome) {
      raise_for("files.", outcome.error());
    }
    return take(std::move(outcome));
  }

 private:
  std::unique_ptr<Session> session_;
  std::unique_ptr<ComputerRequests> computer_ = std::make_unique<ComputerRequests>();
};

Handle open(const nb::dict& keywords) {
  Options options = read_options(keywords);
  return Handle(take(interruptibly([&] { return Session::open(std::move(options)); })));
}

Handle restore(nb::handle snapshot, const nb::dict& keywords) {
  const Buffer buffer(snapshot);
  Options options = read_options(keywords);
  return Handle(
      take(interruptibly([&] { return Session::restore(buffer.data(), std::move(options)); })));
}

nb::object run_once(nb::handle code, nb::handle inputs, const nb::dict& keywords,
                    nb::handle on_output, nb::handle dispatcher, const StopFlag* stop,
                    bool type_check) {
  const std::string source = read_code(code);
  Options options = read_options(keywords);
  Call call(on_output, dispatcher, stop);
  call.options().type_check = type_check;
  call.set_inputs(inputs);
  return call.perform(
      [&](const RunOptions& each) { return run(source, std::move(options), each); });
}

template <bool kInShell>
nb::object run_cell(const Handle& self, nb::handle code, nb::handle inputs, const nb::dict& limits,
                    nb::handle on_output, nb::handle dispatcher, const StopFlag* stop) {
  const std::string source = read_code(code);
  Call call(on_output, dispatcher, stop);
  call.set_inputs(inputs);
  read_limits(limits, call.options());
  call.options().shell = kInShell;
  return call.perform([&](const RunOptions& each) { return self.session().run(source, each); });
}

nb::object exec(const Handle& self, nb::handle command, nb::handle input, const nb::dict& limits,
                nb::handle on_output, const StopFlag* stop) {
  Fields params(from_python(command));
  CommandSpec spec = command_in(params);
  take(params.finish());
  const Buffer buffer(input);
  Call call(on_output, nb::none(), stop);
  read_limits(limits, call.options());
  return call.perform([&](const RunOptions& each) {
    return self.session().exec(std::move(spec), buffer.data(), each);
  });
}

nb::object ask(const Handle& self, nb::handle name, nb::handle given, const StopFlag* stop) {
  const std::string method = text_from_python(name);
  const auto found =
      std::ranges::find(ComputerRequests::methods(), method, &ComputerRequests::Method::name);
  if (found == ComputerRequests::methods().end()) {
    raise("there is no request " + method);
  }
  Fields params(from_python(given));
  const ComputerRequests::Work work = (self.computer().*found->prepare)(params);
  take(params.finish());
  const Expected<Value> answer = interruptibly([&] { return work(self.session()); }, stop);
  if (!answer) {
    raise_for(method, answer.error());
  }
  return to_python(*answer);
}

/// Empty for None.
std::string optional_text(std::string_view keyword, nb::handle text) {
  if (!text.is_none() && !PyUnicode_Check(text.ptr())) {
    raise(cat(keyword, ": expected text, not ", nb::inst_name(text).c_str()));
  }
  return text.is_none() ? "" : text_from_python(text);
}

nb::object resume(const Handle& self, nb::handle approve, nb::handle call_id, nb::handle reason,
                  const nb::dict& limits, nb::handle on_output, nb::handle dispatcher,
                  const StopFlag* stop) {
  // The text "no" is true, and must not approve anything.
  if (!approve.is_none() && !PyBool_Check(approve.ptr())) {
    raise("approve: expected True or False");
  }
  const auto approved = approve.is_none() ? std::nullopt : std::optional(approve.is(Py_True));
  Call call(on_output, dispatcher, stop);
  read_limits(limits, call.options());
  call.options().call = optional_text("call", call_id);
  call.options().reason = optional_text("reason", reason);
  return call.perform(
      [&](const RunOptions& each) { return self.session().resume(approved, each); });
}

nb::bytes snapshot(const Handle& self, bool portable) {
  return to_bytes(
      take(interruptibly([&] { return self.session().snapshot_with({.portable = portable}); })));
}

nb::object complete(const Handle& self, nb::handle code, std::size_t cursor) {
  const Completions found = take(self.use(&Session::complete, text_from_python(code), cursor));
  nb::list matches;
  for (const std::string& match : found.matches) {
    matches.append(lenient_text(match));
  }
  return call(package().completions, matches, nb::int_(found.start), nb::int_(found.end));
}

void set_tools(const Handle& self, nb::handle tools) {
  take(self.use(&Session::set_tools, read_tools(tools)));
}

void install(const Handle& self, nb::handle specs) {
  std::vector<std::string> requirements;
  for (const nb::handle spec : specs) {
    requirements.push_back(read_path(spec));
  }
  take(self.use(&Session::install, requirements));
}

nb::list list_files(const Handle& self, nb::handle path) {
  nb::list entries;
  for (const FileEntry& entry : self.use_file(&Session::list_files, path)) {
    entries.append(call(package().file_entry, path_text(entry.name), lenient_text(entry.type),
                        nb::int_(entry.size)));
  }
  return entries;
}

void bind_session(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<Handle>(module, "Session")
      .def("run", &run_cell<false>, any, any, any, any, any, any)
      .def("shell", &run_cell<true>, any, any, any, any, any, any)
      .def("resume", &resume, any, any, any, any, any, any, any)
      .def("interrupt",
           [](const Handle& self) { without_gil([&] { self.session().interrupt(); }); })
      .def("interrupt_cell",
           [](const Handle& self) { without_gil([&] { self.session().interrupt_cell(); }); })
      .def("exec", &exec, any, any, any, any, any)
      .def("ask", &ask, any, any, any)
      .def("is_side_by_side", [](const Handle& self) { return self.is_native(); })
      .def("pending",
           [](const Handle& self) {
             const std::optional<Pending> pending = self.use(&Session::pending);
             return pending ? to_python(*pending) : nb::none();
           })
      .def("snapshot", &snapshot)
      .def("fork", [](const Handle& self) { return Handle(take(self.use(&Session::fork))); })
      .def("sleep", [](const Handle& self) { take(self.use(&Session::sleep)); })
      .def("store_as",
           [](const Handle& self, nb::handle name) {
             take(self.use(&Session::store_as, text_from_python(name)));
           })
      .def("describe",
           [](const Handle& self) { return lenient_text(self.use(&Session::describe)); })
      .def("complete", &complete)
      .def("set_tools", &set_tools)
      .def("install", &install)
      .def("read_file",
           [](const Handle& self, nb::handle path) {
             return to_bytes(self.use_file(&Session::read_file, path));
           })
      .def("write_file",
           [](const Handle& self, nb::handle path, nb::handle data) {
             self.use_file(&Session::write_file, path, Buffer(data).data());
           })
      .def("list_files", &list_files)
      .def("remove_file",
           [](const Handle& self, nb::handle path) { self.use_file(&Session::remove_file, path); })
      .def("close", [](const Handle& self) { without_gil([&] { self.close(); }); });
}

void bind(nb::module_& module) {
  load_package();
  // A daemon thread may well hold a session when the interpreter ends.
  nb::set_leak_warnings(false);

  nb::class_<StopFlag>(module, "StopFlag")
      .def(nb::init<>())
      .def("set", [](StopFlag& self) { self.raised = true; })
      .def("is_set", [](const StopFlag& self) { return self.raised.load(); });
  bind_tools(module);
  bind_session(module);
  bind_remote(module);
  bind_trees(module);

  const auto any = nb::arg().none();
  module.def("open", &open);
  module.def("connect", [](const nb::dict& keywords) {
    const Options options = read_options(keywords);
    take(without_gil([&]() -> Expected<Store::Summary> {
      return CLOCHE_TAKE(Store::of(options)).get(options.name);
    }));
    return open(keywords);
  });
  module.def("remove_stored", [](const nb::dict& keywords) {
    const Options options = read_options(keywords);
    take(without_gil([&]() -> Expected<void> {
      return CLOCHE_TAKE(Store::of(options)).remove_when_free(options.name);
    }));
  });
  module.def("restore", &restore, any, any);
  module.def("run", &run_once, any, any, any, any, any, any, any);
  module.def("prepare", [](const nb::dict& keywords, std::size_t count) {
    Options options = read_options(keywords);
    take(without_gil([&] { return prepare(std::move(options), count); }));
  });
  module.def("release_idle_workers", [] { without_gil(release_idle_workers); });
  module.def("set_runtime_dir", [](nb::handle path) { set_runtime_dir(read_path(path)); });
  module.def("version", [] { return lenient_text(version()); });
}

}  // namespace
}  // namespace cloche::python

NB_MODULE(_native, module) { cloche::python::bind(module); }

#include "options.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/errors.h"
#include "tools.h"
#include "values.h"

namespace cloche::python {
namespace {

/// One keyword's value, read as whichever type the option has.
class Keyword {
 public:
  Keyword(std::string_view name, nb::handle value) : name_(name), value_(value) {}

  [[noreturn]] void refuse(std::string_view problem) const { raise(cat(name_, ": ", problem)); }

  template <typename T>
  T check(Expected<T> parsed) const {
    if (!parsed) {
      refuse(parsed.error().message);
    }
    return *std::move(parsed);
  }

  std::string text() const {
    expect(PyUnicode_Check(value_.ptr()), "text");
    return text_from_python(value_);
  }

  std::string path() const {
    expect(is_path(), "a path");
    return read_path(value_);
  }

  Duration duration() const {
    if (PyUnicode_Check(value_.ptr())) {
      return check(parse_duration(text()));
    }
    const nb::object seconds = is_number() || !nb::hasattr(value_, "total_seconds")
                                   ? nb::borrow(value_)
                                   : value_.attr("total_seconds")();
    Keyword(name_, seconds).expect_number("seconds, or text such as '500ms'");
    return check(parse_duration(text_from_python(nb::str("{:.9f}").format(seconds))));
  }

  std::uint64_t size() const {
    return check(parse_size(PyUnicode_Check(value_.ptr()) ? text() : cat(count<std::uint64_t>())));
  }

  template <typename Integer>
  Integer count() const {
    expect_number("a whole number");
    const double number = PyFloat_AsDouble(value_.ptr());
    PyErr_Clear();
    const double largest = std::min<double>(std::numeric_limits<Integer>::max(), 0x1p62);
    if (!(number >= 0 && number <= largest) || number != std::floor(number)) {
      refuse(cat("expected a whole number from 0 to ", static_cast<Integer>(largest), ", not ",
                 quote(nb::repr(value_).c_str())));
    }
    return static_cast<Integer>(number);
  }

  /// Text is iterable too, but nobody means its characters.
  template <typename Read>
  auto list(Read read) const {
    expect(!is_path() && !PyDict_Check(value_.ptr()) && nb::hasattr(value_, "__iter__"), "a list");
    std::vector<decltype(std::invoke(read, *this))> items;
    for (const nb::handle item : value_) {
      items.push_back(std::invoke(read, Keyword(name_, item)));
    }
    return items;
  }

  template <typename Read>
  auto map(Read read) const {
    expect(nb::hasattr(value_, "items"), "a dict");
    std::map<std::string, decltype(std::invoke(read, *this))> entries;
    for (const nb::handle entry : value_.attr("items")()) {
      const nb::object key = entry[0];
      const nb::object item = entry[1];
      entries.emplace(Keyword(name_, key).text(), std::invoke(read, Keyword(name_, item)));
    }
    return entries;
  }

  /// "HOST:GUEST[:rw]", or the same parts in a tuple, where HOST may hold a colon.
  Mount mount() const {
    if (!PyTuple_Check(value_.ptr())) {
      return check(parse_mount(path()));
    }
    const std::vector<std::string> parts = list(&Keyword::path);
    if (parts.size() != 2 && (parts.size() != 3 || (parts[2] != "rw" && parts[2] != "ro"))) {
      refuse("expected (host, guest) or (host, guest, 'rw')");
    }
    return {parts[0], parts[1], parts.size() == 3 && parts[2] == "rw"};
  }

  Secret secret() const {
    expect(nb::hasattr(value_, "value") && nb::hasattr(value_, "hosts"), "a cloche.Secret");
    const nb::object value = value_.attr("value");
    const nb::object hosts = value_.attr("hosts");
    return {Keyword(name_, value).text(), Keyword(name_, hosts).list(&Keyword::text)};
  }

  std::vector<Tool> tools() const { return read_tools(value_); }

 private:
  bool is_path() const {
    return PyUnicode_Check(value_.ptr()) || PyBytes_Check(value_.ptr()) ||
           nb::hasattr(value_, "__fspath__");
  }
  bool is_number() const {
    return (PyLong_Check(value_.ptr()) && !PyBool_Check(value_.ptr())) ||
           PyFloat_Check(value_.ptr());
  }
  void expect_number(std::string_view wanted) const { expect(is_number(), wanted); }
  void expect(bool holds, std::string_view wanted) const {
    if (!holds) {
      refuse(cat("expected ", wanted, ", not ", nb::inst_name(value_).c_str()));
    }
  }

  std::string_view name_;
  nb::handle value_;
};

template <typename Target>
struct Setter {
  std::string_view name;
  void (*set)(Target&, const Keyword&);
};

// clang-format off
constexpr auto kOptions = std::to_array<Setter<Options>>({
    {"tools", [](auto& to, auto& from) { to.tools = from.tools(); }},
    {"language", [](auto& to, auto& from) { to.language = from.check(parse_language(from.text())); }},
    {"tier", [](auto& to, auto& from) { to.tier = from.check(parse_tier(from.text())); }},
    {"image", [](auto& to, auto& from) { to.image = from.text(); }},
    {"accel", [](auto& to, auto& from) { to.accel = from.check(parse_accel(from.text())); }},
    {"timeout", [](auto& to, auto& from) { to.timeout = from.duration(); }},
    {"cpu_time", [](auto& to, auto& from) { to.cpu_time = from.duration(); }},
    {"fuel", [](auto& to, const Keyword& from) { to.fuel = from.count<std::uint64_t>(); }},
    {"grace", [](auto& to, auto& from) { to.grace = from.duration(); }},
    {"memory", [](auto& to, auto& from) { to.memory = from.size(); }},
    {"disk", [](auto& to, auto& from) { to.disk = from.size(); }},
    {"processes", [](auto& to, const Keyword& from) { to.processes = from.count<std::uint32_t>(); }},
    {"max_output", [](auto& to, auto& from) { to.max_output = from.size(); }},
    {"max_message", [](auto& to, auto& from) { to.max_message = from.size(); }},
    {"max_calls_in_flight", [](auto& to, const Keyword& from) { to.max_calls_in_flight = from.count<std::uint32_t>(); }},
    {"max_http_body", [](auto& to, auto& from) { to.max_http_body = from.size(); }},
    {"mounts", [](auto& to, auto& from) { to.mounts = from.list(&Keyword::mount); }},
    {"allow_hosts", [](auto& to, auto& from) { to.allow_hosts = from.list(&Keyword::text); }},
    {"secrets", [](auto& to, auto& from) { to.secrets = from.map(&Keyword::secret); }},
    {"env", [](auto& to, auto& from) { to.env = from.map(&Keyword::text); }},
    {"packages", [](auto& to, auto& from) { to.packages = from.list(&Keyword::path); }},
    {"preload", [](auto& to, auto& from) { to.preload = from.list(&Keyword::text); }},
    {"name", [](auto& to, auto& from) { to.name = from.text(); }},
    {"state_dir", [](auto& to, auto& from) { to.state_dir = from.path(); }},
    {"sleep_after", [](auto& to, auto& from) { to.sleep_after = from.duration(); }},
});

constexpr auto kLimits = std::to_array<Setter<RunOptions>>({
    {"timeout", [](auto& to, auto& from) { to.timeout = from.duration(); }},
    {"cpu_time", [](auto& to, auto& from) { to.cpu_time = from.duration(); }},
    {"fuel", [](auto& to, const Keyword& from) { to.fuel = from.count<std::uint64_t>(); }},
});
// clang-format on

template <typename Target, std::size_t kSize>
void apply(const std::array<Setter<Target>, kSize>& setters, const nb::dict& keywords,
           Target& target) {
  for (const auto [key, value] : keywords) {
    const std::string name = text_from_python(key);
    const auto* setter = std::ranges::find(setters, name, &Setter<Target>::name);
    if (setter == setters.end()) {
      raise(cat("there is no keyword ", quote(name), " here"));
    }
    if (!value.is_none()) {
      setter->set(target, Keyword(name, value));
    }
  }
}

}  // namespace

Options read_options(const nb::dict& keywords) {
  Options options;
  apply(kOptions, keywords, options);
  return options;
}

void read_limits(const nb::dict& keywords, RunOptions& options) {
  apply(kLimits, keywords, options);
}

std::string read_path(nb::handle path) {
  PyObject* raw = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), static_cast<void*>(&raw)) == 0) {
    const nb::python_error cause;
    raise(cat("not a path: ", nb::str(cause.value()).c_str()));
  }
  const auto bytes = nb::steal<nb::bytes>(raw);
  return {bytes.c_str(), bytes.size()};
}

}  // namespace cloche::python

#include "options.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/errors.h"
#include "policy/fields.h"
#include "policy/option_table.h"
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

template <typename T>
void read_keyword(const Option& option, const Keyword& from, T& to) {
  const bool is_path = option.unit == Option::Unit::kPath;
  if constexpr (requires { to.has_value(); }) {
    read_keyword(option, from, to.emplace());
  } else if constexpr (std::is_enum_v<T>) {
    if (const Expected<void> parsed = convert(Value(from.text()), to); !parsed) {
      from.refuse(parsed.error().message);
    }
  } else if constexpr (std::is_same_v<T, Duration>) {
    to = from.duration();
  } else if constexpr (std::is_integral_v<T>) {
    to = option.unit == Option::Unit::kBytes ? from.size() : from.count<T>();
  } else if constexpr (std::is_same_v<T, std::string>) {
    to = is_path ? from.path() : from.text();
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    to = from.list(is_path ? &Keyword::path : &Keyword::text);
  } else if constexpr (std::is_same_v<T, std::vector<Mount>>) {
    to = from.list(&Keyword::mount);
  } else if constexpr (std::is_same_v<T, std::vector<Tool>>) {
    to = from.tools();
  } else if constexpr (std::is_same_v<T, std::map<std::string, Secret>>) {
    to = from.map(&Keyword::secret);
  } else {
    to = from.map(&Keyword::text);
  }
}

template <typename T>
std::string type_of(const Option& option, const T& value) {
  if constexpr (requires { value.has_value(); }) {
    return type_of(option, typename T::value_type());
  } else if constexpr (std::is_same_v<T, Duration>) {
    return "duration";
  } else if constexpr (std::is_integral_v<T>) {
    return option.unit == Option::Unit::kBytes ? "size" : "count";
  } else if constexpr (std::is_same_v<T, std::string>) {
    return option.unit == Option::Unit::kPath ? "path" : "text";
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    return "list of " + type_of(option, std::string());
  } else {
    return cat(option.name);  // It has a type of its own.
  }
}

/// Calls `read` with each keyword that is not None.
template <typename Read>
void for_keywords(const nb::dict& keywords, bool (*is_known)(std::string_view), Read read) {
  for (const auto [key, value] : keywords) {
    const std::string name = text_from_python(key);
    if (!is_known(name)) {
      raise(cat("there is no keyword ", quote(name), " here"));
    }
    if (const Option* option = find_option(name); option != nullptr && !value.is_none()) {
      read(*option, Keyword(name, value));
    }
  }
}

}  // namespace

Options read_options(const nb::dict& keywords) {
  Options options;
  for_keywords(
      keywords, [](std::string_view name) { return find_option(name) != nullptr; },
      [&](const Option& option, const Keyword& from) {
        std::visit([&](auto field) { read_keyword(option, from, options.*field); }, option.member);
      });
  return options;
}

void read_limits(const nb::dict& keywords, RunOptions& options) {
  for (const auto& [name, flag] :
       {std::pair{"type_check", &options.type_check}, {"all", &options.all}}) {
    *flag = keywords.contains(name) && keywords[name].is(Py_True);
  }
  if (keywords.contains("by")) {
    options.by = text_from_python(keywords["by"]);
  }
  for_keywords(
      keywords,
      [](std::string_view name) {
        return is_among(name, {"type_check", "all", "by", "timeout", "cpu_time", "fuel"});
      },
      [&](const Option& option, const Keyword& from) {
        if (option.name == "fuel") {
          read_keyword(option, from, options.fuel);
        } else {
          read_keyword(option, from, option.name == "timeout" ? options.timeout : options.cpu_time);
        }
      });
}

nb::list describe_options() {
  nb::list rows;
  for (const Option& option : option_table()) {
    const auto type = [&](auto field) { return type_of(option, Options().*field); };
    nb::list row;
    for (const std::string& text : {cat(option.name), std::visit(type, option.member),
                                    option.describe({}), cat(option.flag), cat(option.help)}) {
      row.append(nb::str(text.c_str()));
    }
    row.append(static_cast<int>(option.client));
    rows.append(row);
  }
  return rows;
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

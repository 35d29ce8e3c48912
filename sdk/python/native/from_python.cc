#include <memory>

#include "base/large_buffers.h"
#include "base/text.h"
#include "values.h"
#include "wire/protocol.h"

namespace cloche::python {
namespace {

Value convert(nb::handle object, int depth);

std::string bytes_of(nb::handle bytes) {
  return copy_large(
      {PyBytes_AsString(bytes.ptr()), static_cast<std::size_t>(PyBytes_Size(bytes.ptr()))});
}

Value convert_integer(nb::handle object) {
  int overflow = 0;
  const long long number = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow == 0) {
    return number;
  }
  std::string digits = text_from_python(checked(PyNumber_ToBase(object.ptr(), 16)));
  digits.erase(digits.find("0x"), 2);
  return Value::Tagged("bigint", std::move(digits));
}

Value convert_items(nb::handle items, int depth) {
  Value::List list;
  list.reserve(nb::len(items));
  for (const nb::handle item : items) {
    list.push_back(convert(item, depth + 1));
  }
  return list;
}

Value convert_entries(nb::handle dict, int depth) {
  Value::Map map;
  map.reserve(nb::len(dict));
  PyObject* key = nullptr;
  PyObject* item = nullptr;
  for (Py_ssize_t at = 0; PyDict_Next(dict.ptr(), &at, &key, &item) != 0;) {
    // Converting may run Python code, which could take them out of the dictionary.
    const nb::object held_key = nb::borrow(key);
    const nb::object held_item = nb::borrow(item);
    map.emplace_back(convert(held_key, depth + 1), convert(held_item, depth + 1));
  }
  return map;
}

Value convert(nb::handle object, int depth) {
  PyObject* raw = object.ptr();
  if (depth > CLOCHE_MAX_VALUE_DEPTH) {
    raise(cat("a value holds itself, or nests more than ", +CLOCHE_MAX_VALUE_DEPTH, " deep"));
  }
  if (raw == Py_None) {
    return {};
  }
  if (PyBool_Check(raw)) {
    return raw == Py_True;
  }
  if (PyLong_Check(raw)) {
    return convert_integer(object);
  }
  if (PyUnicode_Check(raw)) {
    return text_from_python(object);
  }
  if (PyBytes_Check(raw)) {
    return Value::Bytes{bytes_of(object)};
  }
  if (PyList_Check(raw)) {
    return convert_items(object, depth);
  }
  if (PyDict_CheckExact(raw)) {
    return convert_entries(object, depth);
  }
  if (PyTuple_Check(raw)) {
    return Value::Tagged("tuple", convert_items(object, depth));
  }
  if (PyFloat_Check(raw)) {
    return PyFloat_AsDouble(raw);
  }
  if (PyMemoryView_Check(raw)) {
    // An array's data comes as one of these, so that it is copied only here.
    Py_buffer view{};
    if (PyObject_GetBuffer(raw, &view, PyBUF_SIMPLE) == 0) {
      const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> held(&view, PyBuffer_Release);
      return Value::Bytes{
          copy_large({static_cast<const char*>(view.buf), static_cast<std::size_t>(view.len)})};
    }
    PyErr_Clear();
  }
  const nb::object encoded = call(package().encode, object);
  Value content = convert(encoded[1], depth + 1);
  return encoded[0].is_none()
             ? std::move(content)
             : Value(Value::Tagged(text_from_python(encoded[0]), std::move(content)));
}

}  // namespace

Value from_python(nb::handle object) { return convert(object, 0); }

std::string text_from_python(nb::handle text) {
  if (!PyUnicode_Check(text.ptr())) {
    raise(cat("expected text, not ", nb::inst_name(text).c_str()));
  }
  Py_ssize_t size = 0;
  if (const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size)) {
    return copy_large({data, static_cast<std::size_t>(size)});
  }
  PyErr_Clear();
  return bytes_of(checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogatepass")));
}

}  // namespace cloche::python

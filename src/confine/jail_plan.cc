#include "confine/jail_plan.h"

namespace cloche {
namespace {

// Paths need not be UTF-8.
Value bytes(const std::string& text) { return Value::Bytes{text}; }

std::string text_of(const Value& value) {
  const auto* content = value.get<Value::Bytes>();
  return content != nullptr ? content->data : std::string();
}

}  // namespace

Value to_value(const RootEntry& entry) {
  return Value::Map{{"kind", static_cast<int>(entry.kind)},
                    {"path", bytes(entry.path)},
                    {"source", bytes(entry.source)}};
}

Value to_value(const JailPlan& plan) {
  Value::List root;
  for (const RootEntry& entry : plan.root) {
    root.push_back(to_value(entry));
  }
  Value::List keep_absent;
  for (const std::string& path : plan.keep_absent) {
    keep_absent.push_back(bytes(path));
  }
  return Value::Map{{"root", std::move(root)},
                    {"directory", bytes(plan.directory)},
                    {"keep_user", plan.keep_user},
                    {"memory", plan.memory},
                    {"disk", plan.disk},
                    {"processes", plan.processes},
                    {"cgroup", bytes(plan.cgroup)},
                    {"keep_absent", std::move(keep_absent)}};
}

RootEntry root_entry_from(const Value& value) {
  return {static_cast<RootEntry::Kind>(value["kind"].integer()), text_of(value["path"]),
          text_of(value["source"])};
}

JailPlan jail_plan_from(const Value& value) {
  JailPlan plan{.directory = text_of(value["directory"]),
                .keep_user = value["keep_user"].flag(),
                .memory = static_cast<std::uint64_t>(value["memory"].integer()),
                .disk = static_cast<std::uint64_t>(value["disk"].integer()),
                .processes = static_cast<std::uint32_t>(value["processes"].integer()),
                .cgroup = text_of(value["cgroup"])};
  for (const Value& entry : value["root"].items()) {
    plan.root.push_back(root_entry_from(entry));
  }
  for (const Value& path : value["keep_absent"].items()) {
    plan.keep_absent.push_back(text_of(path));
  }
  return plan;
}

}  // namespace cloche

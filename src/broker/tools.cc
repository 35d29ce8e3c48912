#include "broker/tools.h"

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "broker/schemas/bounds.h"
#include "broker/schemas/schema.h"
#include "broker/schemas/shaping.h"
#include "policy/identifiers.h"
#include "policy/traits.h"

namespace cloche {
namespace {

/// The key of `Pending::arguments` that holds `ToolCall::extra`.
constexpr std::string_view kExtra = "*";

bool may_be_object(const Value& schema) {
  const Value& type = schema["type"];
  return type.is_null() || type.text() == "object" ||
         std::ranges::count(type.items(), Value("object")) > 0;
}

/// Whether `f({a: 1})` means `f(a=1)`, and not an object for the first parameter.
bool names_the_arguments(const Value::List& positional, const Value& properties) {
  const auto* object = positional.size() == 1 ? positional[0].get<Value::Map>() : nullptr;
  if (object == nullptr) {
    return false;
  }
  if (properties.entries().empty() || !may_be_object(properties.entries().front().second)) {
    return true;
  }
  const auto is_parameter = [&](const auto& entry) {
    return !properties[entry.first.text()].is_null();
  };
  return !object->empty() && std::ranges::all_of(*object, is_parameter);
}

Expected<ToolCall> bind(Value::List positional, Value::Map named, const Value::Map& parameters) {
  ToolCall call;
  for (std::size_t i = 0; i < positional.size(); ++i) {
    if (i < parameters.size()) {
      call.arguments.emplace_back(parameters[i].first, std::move(positional[i]));
    } else {
      call.extra.push_back(std::move(positional[i]));
    }
  }
  std::ranges::move(named, std::back_inserter(call.arguments));
  // JavaScript's `undefined` asks for the default.
  std::erase_if(call.arguments, [](const std::pair<Value, Value>& argument) {
    const auto* tagged = argument.second.get<Value::Tagged>();
    return tagged != nullptr && tagged->tag() == "undefined";
  });
  // With a name given twice, a person could approve one value and the tool use the other.
  std::set<std::string_view> seen{kExtra};
  for (const auto& [name, value] : call.arguments) {
    if (name.get<std::string>() == nullptr) {
      return fail("got an argument whose name is not text");
    }
    if (!seen.insert(name.text()).second) {
      return fail("got multiple values for argument ", quote(name.text()));
    }
  }
  return call;
}

template <typename T>
T take_as(Value& request, std::string_view key) {
  Value value = request.take(key);
  return value.get<T>() != nullptr ? std::move(*value.get<T>()) : T();
}

/// A parameter that is declared as a list gets one, whatever the guest made it with.
Expected<void> make_declared_parts_plain(Value::Map& arguments, const Value& schema) {
  for (auto& [name, value] : arguments) {
    const Value& own = schema_of_entry(schema, name);
    const bool is_typed =
        !own["type"].is_null() || !own["$ref"].is_null() || !variants_of(own).empty();
    const bool takes_any_value = own["type"].text() == "object" && own["properties"].is_null() &&
                                 own["additionalProperties"].entries().empty();
    if (is_typed && !takes_any_value && needs_libraries(value) && !mentions_tables(own) &&
        !mentions_tables(schema["$defs"])) {
      value = CLOCHE_TAKE(to_plain(value));
    }
  }
  return {};
}

Expected<ToolCall> within_bounds(ToolCall call, const Value& schema) {
  Value arguments = std::move(call.arguments);
  Value extra = std::move(call.extra);
  CLOCHE_TRY(check_bounds(schema, arguments, extra));
  return ToolCall{std::move(*arguments.get<Value::Map>()), std::move(*extra.get<Value::List>())};
}

bool is_json_text(const Value& value) {
  const std::string_view text = trim(value.text());
  return (text.starts_with('{') && text.ends_with('}')) ||
         (text.starts_with('[') && text.ends_with(']'));
}

}  // namespace

Expected<Tools> Tools::open(const Options& options) {
  Tools tools;
  if (options.tools.empty()) {
    return tools;
  }
  tools.language_ = options.language;
  tools.notes_ = std::make_shared<Notes>();
  const std::vector<ToolName> names = CLOCHE_TAKE(name_tools(options.tools, options.language));
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Tool& tool = options.tools[i];
    if (!tool.handler) {
      return fail("the tool ", quote(names[i].name), " has no handler");
    }
    tools.by_name_.emplace(names[i].name,
                           std::make_shared<Granted>(Granted{tool, declares_bounds(tool.schema)}));
    tools.descriptions_.emplace_back(Value::Map{{"name", names[i].name},
                                                {"identifier", names[i].identifier},
                                                {"group", names[i].group},
                                                {"async", tool.is_async},
                                                {"description", tool.description}});
  }
  return tools;
}

std::string Tools::last_with_json_text() const {
  if (!notes_) {
    return {};
  }
  const std::lock_guard lock(notes_->mutex);
  return notes_->last_with_json_text;
}

Action Tools::invoke(const std::string& name, std::shared_ptr<const Granted> granted,
                     ToolCall call) const {
  auto adapt = [name, granted, language = language_, notes = notes_](
                   const Value& result, Libraries libraries) -> Expected<std::optional<Value>> {
    // An MCP server often puts the text under one key.
    if (is_json_text(result.entries().size() == 1 ? result.entries()[0].second : result)) {
      const std::lock_guard lock(notes->mutex);
      notes->last_with_json_text = name;
    }
    auto shaped = shape_result(granted->tool.result_schema, result, language, libraries);
    if (const Value& given = shaped ? *shaped : result; needs_libraries(given, libraries)) {
      shaped = CLOCHE_TAKE(to_plain(given, libraries));
    }
    return shaped;
  };
  const bool blocking = granted->tool.blocking;
  const auto arguments = std::make_shared<ToolCall>(std::move(call));
  return {
      .perform = [granted = std::move(granted), arguments](
                     const Reply& reply) { granted->tool.handler(std::move(*arguments), reply); },
      .blocking = blocking,
      .effect = Effect{"tool", name},
      .adapt = std::move(adapt),
      .arguments = arguments,
  };
}

Action Tools::plan(Value request, const RunOptions& call) const {
  const auto found = by_name_.find(request["name"].text());
  if (found == by_name_.end()) {
    return refuse({.message = cat("this session has no tool ", quote(request["name"].text())),
                   .hint = "A restored session has only the tools that were granted again."});
  }
  const auto& [name, granted] = *found;
  const Tool* tool = &granted->tool;
  const Value& properties = tool->schema["properties"];
  auto positional = take_as<Value::List>(request, "args");
  auto named = take_as<Value::Map>(request, "kwargs");
  // JavaScript has no keyword arguments, so one object may stand for them.
  if (is_javascript(language_) && named.empty() && names_the_arguments(positional, properties)) {
    named = std::move(*positional[0].get<Value::Map>());
    positional.clear();
  }
  auto bound = bind(std::move(positional), std::move(named), properties.entries());
  if (!bound) {
    return refuse({.message = cat(name, "() ", bound.error().message)});
  }
  if (const auto made = make_declared_parts_plain(bound->arguments, tool->schema); !made) {
    return refuse({.message = made.error().message});
  }
  // Before any pause, so that nobody is asked about a call that could not be made.
  if (granted->has_bounds && !(bound = within_bounds(*std::move(bound), tool->schema))) {
    return refuse({.message = bound.error().message,
                   .hint = cat("The tool did not run. The stub of ", name, " shows its bounds.")});
  }
  if (tool->approval) {
    if (!bound->extra.empty()) {
      bound->arguments.emplace_back(kExtra, std::move(bound->extra));
    }
    return {.approval = Pending{name, std::move(bound->arguments)}};
  }
  bound->context = call.context;
  return invoke(name, granted, *std::move(bound));
}

Expected<Action> Tools::plan_approved(const Pending& pending, const RunOptions& call) const {
  const auto found = by_name_.find(pending.tool);
  if (found == by_name_.end()) {
    return fail("the session waits to call the tool ", quote(pending.tool),
                ", which it has not been granted; open it with that tool");
  }
  Value arguments = pending.arguments;
  auto extra = take_as<Value::List>(arguments, kExtra);
  Value::Map named = std::move(*arguments.get<Value::Map>());
  std::erase_if(named, [](const auto& entry) { return entry.first.text() == kExtra; });
  // A stored call is checked like a guest's, since a snapshot can be forged.
  ToolCall bound = CLOCHE_TAKE(bind(std::move(extra), std::move(named), {}));
  if (const Value& schema = found->second->tool.schema; found->second->has_bounds) {
    Expected<ToolCall> checked = within_bounds(std::move(bound), schema);
    if (!checked) {
      return refuse({.message = checked.error().message});
    }
    bound = *std::move(checked);
  }
  bound.context = call.context;
  return invoke(found->first, found->second, std::move(bound));
}

}  // namespace cloche

#include "doors/e2b/interpreter.h"

#include "base/errors.h"
#include "doors/e2b/cell_stream.h"
#include "doors/e2b/requests.h"

namespace cloche::e2b {
namespace {

Expected<Language> language_from(const Value& field) {
  const std::string name = lowercase(CLOCHE_TAKE(text_from(field, "language")));
  Expected<Language> language = parse_language(name.empty() ? "python" : name);
  if (!language) {
    return invalid(cat("there is no interpreter for ", quote(name),
                       ": use python, javascript, typescript or bash"));
  }
  return language;
}

Value describe(const Context& context) {
  return Value::Map{
      {"id", context.id}, {"language", name_of(context.language)}, {"cwd", context.directory}};
}

Expected<Context> context_for(Computer& computer, const Value& request) {
  const std::string id = CLOCHE_TAKE(text_from(request["context_id"], "context_id"));
  if (id.empty()) {
    return computer.default_context(CLOCHE_TAKE(language_from(request["language"])));
  }
  if (!request["language"].text().empty()) {
    return invalid("give a context or a language, not both");
  }
  const std::vector<Context> contexts = CLOCHE_TAKE(computer.contexts());
  for (const Context& context : contexts) {
    if (context.id == id) {
      return context;
    }
  }
  return Error{cat("there is no context ", quote(id)), ENOENT};
}

Expected<void> execute(Computer& computer, http::Exchange& exchange) {
  const Value request = CLOCHE_TAKE(read_object(exchange));
  const auto* code = request["code"].get<std::string>();
  if (code == nullptr) {
    return invalid("code must be text");
  }
  Computer::Cell cell{*code, CLOCHE_TAKE(variables_from(request["env_vars"]))};
  const Context context = CLOCHE_TAKE(context_for(computer, request));
  return stream_cell(computer, context, std::move(cell), exchange);
}

Expected<void> open_context(Computer& computer, http::Exchange& exchange) {
  const Value request = CLOCHE_TAKE(read_object(exchange));
  const Language language = CLOCHE_TAKE(language_from(request["language"]));
  const std::string folder = CLOCHE_TAKE(path_from(request["cwd"], "cwd"));
  const Expected<Context> context = computer.open_context(language, folder);
  if (!context) {
    return context.error().system_code == ENOENT ? invalid(context.error().message)
                                                 : context.error();
  }
  respond_json(exchange, describe(*context));
  return {};
}

Expected<void> list_contexts(Computer& computer, http::Exchange& exchange) {
  const std::vector<Context> contexts = CLOCHE_TAKE(computer.contexts());
  Value::List described;
  for (const Context& context : contexts) {
    described.push_back(describe(context));
  }
  respond_json(exchange, described);
  return {};
}

}  // namespace

Expected<void> answer_interpreter(Computer& computer, http::Exchange& exchange) {
  constexpr std::string_view kClose = "DELETE /contexts/";
  constexpr std::string_view kRestart = "POST /contexts/";
  const std::string route = cat(exchange.request().method, ' ', http::path_of(exchange.request()));
  if (route == "POST /execute") {
    return execute(computer, exchange);
  }
  if (route == "POST /contexts") {
    return open_context(computer, exchange);
  }
  if (route == "GET /contexts") {
    return list_contexts(computer, exchange);
  }
  if (route.starts_with(kClose)) {
    CLOCHE_TRY(computer.close_context(route.substr(kClose.size())));
  } else if (route.starts_with(kRestart) && route.ends_with("/restart")) {
    const std::string rest = route.substr(kRestart.size());
    CLOCHE_TRY(computer.restart_context(rest.substr(0, rest.rfind('/'))));
  } else if (route != "GET /health") {
    return Error{cat("the code interpreter has no route ", quote(route)), ENOENT};
  }
  respond_json(exchange, "OK");
  return {};
}

}  // namespace cloche::e2b

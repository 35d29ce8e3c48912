// A session with one tool, from C++.
#include <cloche/cloche.h>

#include <iostream>

namespace {

void shout(cloche::ToolCall call, const cloche::Reply& reply) {
  const cloche::Value arguments = std::move(call.arguments);
  if (const auto* text = arguments["text"].get<std::string>()) {
    reply.resolve(*text + "!");
  } else {
    reply.reject({.message = "text must be a string"});
  }
}

}  // namespace

int main() {
  using Map = cloche::Value::Map;
#ifdef CLOCHE_RUNTIME_DIR
  cloche::set_runtime_dir(CLOCHE_RUNTIME_DIR);
#endif
  const cloche::Tool tool = {
      .name = "shout",
      .schema = Map{{"properties", Map{{"text", Map{{"type", "string"}}}}}},
      .handler = shout,
  };
  auto session = cloche::Session::open({.memory = 64 << 20, .tools = {tool}});
  if (!session) {
    std::cerr << session.error().message << '\n';
    return 1;
  }
  for (const char* code : {"greeting = shout(f'hello, {name}')", "greeting.title()", "shout(3)"}) {
    const auto result = session->run(code, {.inputs = {{"name", "world"}}});
    if (!result) {
      std::cerr << result.error().message << '\n';
      return 1;
    }
    std::cout << name_of(result->status) << ": "
              << (result->error ? result->error->message : result->value.text("no value")) << '\n';
  }
}

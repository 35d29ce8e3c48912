// compile-for-arm (plain | metered) MODULE OUTPUT: what cloche-compile does on aarch64, but on this
// processor. Only `make dist` runs it, on Cloche's own guests, so it has no wall.
#include <cstdio>
#include <limits>
#include <string_view>

#include "base/errors.h"
#include "base/fd.h"
#include "programs/worker/engine.h"

/// See third_party/wasmtime-arm/precompile.rs.
extern "C" wasmtime_error_t* cloche_precompile(const wasm_engine_t* engine,
                                               const wasm_byte_vec_t* module,
                                               wasm_byte_vec_t* code);

namespace cloche::wasm {
namespace {

Expected<void> compile_for_arm(bool metered, const std::string& path, const std::string& output) {
  std::string bytes = CLOCHE_TAKE(read_file(path, std::numeric_limits<std::uint32_t>::max()));
  wasm_config_t* config = new_engine_config(metered);
  wasmtime_config_wasm_branch_hinting_set(config, true);
  // With a target, the code uses no extension of ARMv8.0.
  if (wasmtime_error_t* error = wasmtime_config_target_set(config, "aarch64-unknown-linux-gnu")) {
    return fail(take_message(error));
  }
  const Owned<wasm_engine_t, wasm_engine_delete> engine(wasm_engine_new_with_config(config));
  const wasm_byte_vec_t module{bytes.size(), bytes.data()};
  wasm_byte_vec_t code;
  if (wasmtime_error_t* error = cloche_precompile(engine.get(), &module, &code)) {
    return fail(take_message(error));
  }
  const Owned<wasm_byte_vec_t, wasm_byte_vec_delete> owner(&code);
  return replace_file(output, {code.data, code.size}, 0644);
}

}  // namespace
}  // namespace cloche::wasm

int main(int count, char** arguments) {
  const auto done = count == 4
                        ? cloche::wasm::compile_for_arm(std::string_view(arguments[1]) == "metered",
                                                        arguments[2], arguments[3])
                        : cloche::fail("usage: compile-for-arm (plain | metered) MODULE OUTPUT");
  if (!done) {
    std::fprintf(stderr, "%s\n", done.error().message.c_str());
  }
  return done ? 0 : 1;
}

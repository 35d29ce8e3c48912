// cloche-compile (plain | metered) MODULE OUTPUT: precompiles a guest's module. It runs in the
// build, and when a stored session needs a guest that this release was not built with.
#include <cstdio>

#include "base/errors.h"
#include "base/fd.h"
#include "tiers/wasm/image.h"
#include "tiers/wasm/programs/engine.h"

namespace cloche::wasm {
namespace {

Expected<void> compile(bool metered, const std::string& module_path, const std::string& output) {
  const std::string bytes = CLOCHE_TAKE(read_file(module_path, kLargestImage));

  wasm_config_t* config = new_engine_config(metered);
  // tools/pgo marks the rare paths with these.
  wasmtime_config_wasm_branch_hinting_set(config, true);
#ifdef __x86_64__
  // Code for x86-64-v2, not for this processor, so that one wheel serves every machine.
  if (wasmtime_error_t* error = wasmtime_config_target_set(config, "x86_64-unknown-linux-gnu")) {
    return fail(take_message(error));
  }
  for (const char* flag : {"has_sse3", "has_ssse3", "has_sse41", "has_sse42", "has_popcnt"}) {
    wasmtime_config_cranelift_flag_enable(config, flag);
  }
#endif
  const Owned<wasm_engine_t, wasm_engine_delete> engine(wasm_engine_new_with_config(config));

  wasmtime_module_t* compiled = nullptr;
  if (wasmtime_error_t* error = wasmtime_module_new(
          engine.get(), reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), &compiled)) {
    return fail(take_message(error));
  }
  const Owned<wasmtime_module_t, wasmtime_module_delete> module(compiled);
  wasm_byte_vec_t code;
  if (wasmtime_error_t* error = wasmtime_module_serialize(module.get(), &code)) {
    return fail(take_message(error));
  }
  const Owned<wasm_byte_vec_t, wasm_byte_vec_delete> owner(&code);
  return replace_file(output, {code.data, code.size}, 0644);
}

}  // namespace
}  // namespace cloche::wasm

int main(int count, char** arguments) {
  if (count != 4) {
    std::fputs("usage: cloche-compile (plain | metered) MODULE OUTPUT\n", stderr);
    return 2;
  }
  const bool metered = std::string_view(arguments[1]) == "metered";
  if (const auto done = cloche::wasm::compile(metered, arguments[2], arguments[3]); !done) {
    std::fprintf(stderr, "%s\n", done.error().message.c_str());
    return 1;
  }
  return 0;
}

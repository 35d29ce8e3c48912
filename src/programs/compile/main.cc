// cloche-compile (plain | metered) MODULE OUTPUT: precompiles a guest's module. It runs in the
// build, and when a stored session needs a guest that this release was not built with.
#include <cstdint>
#include <cstdio>

#include "base/errors.h"
#include "base/fd.h"
#include "base/process.h"
#include "confine/compiler_wall.h"
#include "programs/worker/engine.h"
#include "tiers/wasm/image.h"

namespace cloche::wasm {
namespace {

constexpr int kCode = 3;
constexpr std::uint64_t kLargestCode = std::uint64_t{4} << 30;

/// Confines this process, and writes the module's native code to `output`.
Expected<void> compile(bool metered, const std::string& bytes, int output) {
  if (::dup2(output, kCode) != kCode || ::close_range(STDIN_FILENO, STDOUT_FILENO, 0) != 0 ||
      ::close_range(kCode + 1, ~0U, 0) != 0) {
    return errno_error("cannot close the compiler's descriptors");
  }
  wasm_config_t* config = new_engine_config(metered);
  // tools/pgo marks the rare paths with these.
  wasmtime_config_wasm_branch_hinting_set(config, true);
  // third_party/wasmtime/patches change how registers are chosen. With this, Cranelift proves of
  // each function that every instruction gets the values that it should, or else compiles nothing.
  wasmtime_config_cranelift_flag_enable(config, "regalloc_checker");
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

  // Wasmtime starts its threads with the first module, so they are all within the wall.
  CLOCHE_TRY(raise_wall(compiler_wall(kCode)));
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
  return write_all(kCode, {code.data, code.size});
}

int report(const Expected<void>& done) {
  if (!done) {
    std::fprintf(stderr, "%s\n", done.error().message.c_str());
  }
  return done ? 0 : 1;
}

/// The module may be a stranger's, so a confined child compiles it, and this process, which parses
/// nothing, handles the files.
Expected<void> compile_file(bool metered, const std::string& module, const std::string& output) {
  const std::string bytes = CLOCHE_TAKE(read_file(module, kLargestImage));
  auto [ours, theirs] = CLOCHE_TAKE(socket_pair());
  Process child(::fork());
  if (child.pid() < 0) {
    return errno_error("cannot fork");
  }
  if (child.pid() == 0) {
    ::_exit(report(compile(metered, bytes, theirs.get())));
  }
  theirs.reset();
  const std::string code = CLOCHE_TAKE(read_all(ours.get(), kLargestCode, "the compiled code"));
  if (const int status = child.wait(); status != 0 || code.empty()) {
    return fail("the confined compiler ", describe_wait_status(status));
  }
  return replace_file(output, code, 0644);
}

}  // namespace
}  // namespace cloche::wasm

int main(int count, char** arguments) {
  if (count != 4) {
    std::fputs("usage: cloche-compile (plain | metered) MODULE OUTPUT\n", stderr);
    return 2;
  }
  const bool metered = std::string_view(arguments[1]) == "metered";
  return cloche::wasm::report(cloche::wasm::compile_file(metered, arguments[2], arguments[3]));
}

file(GLOB sources CONFIGURE_DEPENDS *.c *.S)
cloche_wasm_objects(guest-wasi SOURCES ${sources})

# Each separate executable. All but `image`, which the build runs, are installed in libexec/cloche.

function(cloche_install_program target)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CLOCHE_RUNTIME_OUTPUT}
                                             LIBRARY_OUTPUT_DIRECTORY ${CLOCHE_RUNTIME_OUTPUT})
  install(TARGETS ${target} DESTINATION libexec/cloche COMPONENT runtime)
endfunction()

# The host library does not link Wasmtime.
if(CMAKE_CROSSCOMPILING)
  cloche_third_party(wasmtime-arm wasmtime)
else()
  cloche_third_party(wasmtime wasmtime)
endif()
add_library(cloche-wasm-shared STATIC worker/engine.cc ../tiers/wasm/image.cc ../tiers/wasm/layer.cc
                                      ../tiers/wasm/worker_process.cc)
target_include_directories(cloche-wasm-shared SYSTEM PUBLIC ${wasmtime}/include)
target_link_libraries(cloche-wasm-shared PUBLIC cloche-base)

file(GLOB sources CONFIGURE_DEPENDS worker/*.cc)
list(FILTER sources EXCLUDE REGEX "/engine.cc$")
add_executable(cloche-worker ${sources})
target_link_libraries(cloche-worker PRIVATE cloche-wasm-shared ${wasmtime}/lib/libwasmtime-runtime.a)
cloche_link_statically(cloche-worker)
target_link_options(cloche-worker PRIVATE LINKER:--strip-debug,-z,pack-relative-relocs)
# Rust's library names these in code that the worker never links; the linker would warn of them.
target_link_options(cloche-worker PRIVATE LINKER:--wrap=getaddrinfo,--wrap=getpwuid_r)
cloche_install_program(cloche-worker)

add_executable(cloche-compile compile/main.cc)
target_link_libraries(cloche-compile PRIVATE cloche-wasm-shared ${wasmtime}/lib/libwasmtime-compiler.a)
target_link_options(cloche-compile PRIVATE -s)
cloche_install_program(cloche-compile)

add_executable(cloche-image image/main.cc image/linked_module.cc)
target_link_libraries(cloche-image PRIVATE cloche-wasm-shared)

if(CLOCHE_EXAMPLE_ONLY)
  return()
endif()

add_executable(cloche-write-jail-filters jail/write_filters.cc)
target_link_libraries(cloche-write-jail-filters PRIVATE cloche-base)
add_custom_command(OUTPUT filters.cc COMMAND cloche-write-jail-filters filters.cc
                   DEPENDS cloche-write-jail-filters)

# Static, because a dynamic loader would be a tenth of the time that a jail takes to start.
add_executable(cloche-jail jail/monitor.cc ${CMAKE_CURRENT_BINARY_DIR}/filters.cc)
target_link_libraries(cloche-jail PRIVATE cloche-base)
cloche_link_statically(cloche-jail)
cloche_install_program(cloche-jail)

find_library(CLOCHE_SSL libssl.a REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS proxy/*.cc)
add_executable(cloche-proxy ${sources})
target_link_libraries(cloche-proxy PRIVATE cloche ${CLOCHE_SSL} ${CLOCHE_CRYPTO})
cloche_install_program(cloche-proxy)

add_executable(cloche-reader reader/reader.cc)
target_link_libraries(cloche-reader PRIVATE cloche)
cloche_install_program(cloche-reader)

add_executable(cloche-checker checker/main.cc)
target_link_libraries(cloche-checker PRIVATE cloche-base)
cloche_install_program(cloche-checker)
# The folder in which a checker runs. The host sends it the content of the empty files.
set(folder ${CLOCHE_RUNTIME_OUTPUT}/checker)
configure_file(checker/ty.toml ${folder}/ty.toml COPYONLY)
configure_file(checker/tsconfig.json ${folder}/tsconfig.json COPYONLY)
file(TOUCH ${folder}/__builtins__.pyi ${folder}/cell.py ${folder}/tools.d.ts ${folder}/cell.ts)
install(DIRECTORY ${folder} DESTINATION libexec/cloche COMPONENT runtime)
# A checkout has ty in its environment, which need not be on PATH.
cmake_path(REPLACE_FILENAME Python_EXECUTABLE ty OUTPUT_VARIABLE ty)
file(CREATE_LINK ${ty} ${CLOCHE_RUNTIME_OUTPUT}/ty SYMBOLIC)

# Static, because its jail has no libraries.
add_executable(cloche-gvisor gvisor/launcher.cc)
target_link_libraries(cloche-gvisor PRIVATE cloche-base)
cloche_link_statically(cloche-gvisor)
cloche_install_program(cloche-gvisor)

# It needs no C library, so any QEMU can load it.
add_library(cloche-qemu-files MODULE qemu_files/qemu_files.cc)
target_include_directories(cloche-qemu-files PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(cloche-qemu-files PRIVATE -fno-sanitize=all -fno-stack-protector)
target_link_options(cloche-qemu-files PRIVATE -fno-sanitize=all -nostdlib)
set_target_properties(cloche-qemu-files PROPERTIES PREFIX "")
cloche_install_program(cloche-qemu-files)

cloche_third_party(host-licenses host_licenses)
install(FILES ${host_licenses}/host.txt ${PROJECT_SOURCE_DIR}/LICENSE
              ${PROJECT_SOURCE_DIR}/THIRD_PARTY_NOTICES.md
        DESTINATION libexec/cloche/licenses COMPONENT runtime)

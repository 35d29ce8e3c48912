# Turns C sources into a guest: a module, its precompiled code, and a pre-initialised image.

cloche_third_party(wasi-toolchain CLOCHE_WASI_TOOLCHAIN)
set(CLOCHE_WASI_CC ${CLOCHE_WASI_TOOLCHAIN}/bin/wasi-cc)

# cloche_wasm_objects(<target> SOURCES ... [FLAGS ...] [DEPENDS ...])
# Compiles for wasm. The target's OBJECTS property lists the results.
function(cloche_wasm_objects target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;FLAGS;DEPENDS")
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source FILENAME name)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${target}-${name}.o)
    set(flags -O2 -Wall -Wextra -Wno-unused-parameter -Wno-unused-command-line-argument
              -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/guest ${arg_FLAGS})
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${CLOCHE_WASI_CC} ${flags} $<$<BOOL:${CLOCHE_WERROR}>:-Werror>
              -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -MD -MF ${object}.d -c ${source} -o ${object}
      DEPENDS ${source} ${arg_DEPENDS}
      DEPFILE ${object}.d
      COMMENT "Compiling ${name} for wasm"
      COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND objects ${object})
    # CMake's own compilation database leaves out custom commands; tools/lint.py reads these.
    list(JOIN flags "\n" lines)
    file(WRITE ${object}.flags "${source}\n${CLOCHE_WASI_TOOLCHAIN}\n${lines}\n")
  endforeach()
  add_custom_target(${target} DEPENDS ${objects})
  set_property(TARGET ${target} PROPERTY OBJECTS ${objects})
endfunction()

set(CLOCHE_COMPILE_CACHED ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/compile_cached.py
                          $<TARGET_FILE:cloche-compile>)

# The command that makes <optimised> from <linked>, by the counts of a run of `arg_TRAINING`.
function(_cloche_optimise_guest label linked optimised)
  set(counting ${CMAKE_CURRENT_BINARY_DIR}/${label}-counting)
  set(pgo ${Python_EXECUTABLE} -B -m pgo)
  file(GLOB pgo_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tools/pgo/*.py)
  cmake_path(ABSOLUTE_PATH arg_TRAINING)
  # The counts do not depend on the host's programs, so a change to those does not repeat this.
  add_custom_command(
    OUTPUT ${optimised} ${counting}.memory
    COMMAND ${pgo} instrument ${linked} ${counting}-linked.wasm
    COMMAND cloche-image strip ${counting}-linked.wasm ${counting}.wasm
    COMMAND ${CLOCHE_COMPILE_CACHED} plain ${counting}.wasm ${counting}.cwasm
    COMMAND cloche-image train $<TARGET_FILE:cloche-worker> ${counting}-linked.wasm
            ${counting}.cwasm ${arg_FILES} ${counting}.memory ${arg_TRAINING}
    COMMAND ${pgo} optimise ${linked} ${counting}.memory ${optimised}
    COMMAND ${CMAKE_COMMAND} -E rm ${counting}-linked.wasm ${counting}.wasm ${counting}.cwasm
    DEPENDS ${linked} ${arg_TRAINING} ${arg_DEPENDS} ${pgo_sources}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tools
    COMMENT "Training and optimising the ${label} guest" VERBATIM)
endfunction()

# The commands that make <out>.wasm, <out>.image and the precompiled code. It reads the `arg_`
# variables of cloche_add_guest.
function(_cloche_guest_commands label out stack)
  foreach(target IN ITEMS guest-wasi ${arg_OBJECTS})
    get_property(more TARGET ${target} PROPERTY OBJECTS)
    list(APPEND objects ${more})
  endforeach()
  get_property(layer_flags TARGET guest-wasi PROPERTY GUEST_LINK_FLAGS)
  set(linked ${CMAKE_CURRENT_BINARY_DIR}/${label}-linked.wasm)
  if(arg_POSTPROCESS)
    set(postprocess COMMAND ${arg_POSTPROCESS} ${linked} ${linked})
  endif()
  if(NOT arg_LINKER)
    set(arg_LINKER ${CLOCHE_WASI_CC})
  endif()

  # With the stack first, an overflow traps instead of overwriting data.
  add_custom_command(
    OUTPUT ${linked}
    COMMAND ${arg_LINKER} -mexec-model=reactor ${objects} ${layer_flags} ${arg_LINK} -o ${linked}
            -Wl,--stack-first,-z,stack-size=${stack},--strip-all,--keep-section=target_features
            -Wl,--export=__stack_pointer
    ${postprocess}
    DEPENDS ${objects} guest-wasi ${arg_OBJECTS} ${arg_LINK_DEPENDS}
    COMMENT "Linking the ${label} guest" VERBATIM)
  if(arg_TRAINING AND CLOCHE_PGO)
    set(optimised ${CMAKE_CURRENT_BINARY_DIR}/${label}-optimised.wasm)
    _cloche_optimise_guest(${label} ${linked} ${optimised})
    set(linked ${optimised})
  endif()
  add_custom_command(
    OUTPUT ${out}.wasm
    COMMAND cloche-image strip ${linked} ${out}.wasm
    DEPENDS ${linked} cloche-image VERBATIM)
  foreach(variant IN ITEMS plain metered)
    add_custom_command(
      OUTPUT ${out}.${variant}.cwasm
      COMMAND ${CLOCHE_COMPILE_CACHED} ${variant} ${out}.wasm ${out}.${variant}.cwasm
      DEPENDS ${out}.wasm cloche-compile
      COMMENT "Precompiling the ${label} guest (${variant})" VERBATIM)
  endforeach()
  add_custom_command(
    OUTPUT ${out}.image
    COMMAND cloche-image boot $<TARGET_FILE:cloche-worker> ${linked} ${out}.plain.cwasm
            ${arg_FILES} ${out}.image
    DEPENDS ${out}.plain.cwasm cloche-image cloche-worker ${arg_DEPENDS}
    COMMENT "Booting the ${label} guest" VERBATIM)
  add_custom_target(guest-${label} DEPENDS ${out}.image)
endfunction()

# The commands that make <out>.<modules>.layer for each of `arg_WARM`. It sets `layers` to those.
function(_cloche_warm_images name out)
  set(layers "")
  foreach(joined IN LISTS arg_WARM)
    string(REPLACE "+" ";" modules ${joined})
    add_custom_command(
      OUTPUT ${out}.${joined}.layer
      COMMAND cloche-image warm $<TARGET_FILE:cloche-worker> ${out} ${out}.${joined}.layer ${modules}
      DEPENDS ${out}.image cloche-image cloche-worker
      COMMENT "Importing ${joined} in the ${name} guest" VERBATIM)
    list(APPEND layers ${out}.${joined}.layer)
  endforeach()
  set(layers "${layers}" PARENT_SCOPE)
endfunction()

# cloche_add_guest(<name> OBJECTS <targets> STACK <bytes> FILES <folder> [LINK ...]
#                  [POSTPROCESS <command, which gets the input and the output>] [DEPENDS ...]
#                  [TRAINING <program whose run guides tools/pgo>]
#                  [LINKER <compiler that links>] [LINK_DEPENDS ...] [COMPONENT <to install it>]
#                  [WARM <the Python modules of one warm image, joined by +> ...])
# Links the objects with the WASI layer, and boots the result with FILES as its read-only root.
# DEPENDS names the files that change when FILES does. The target guest-<name> leaves out the
# warm images, and the metered code, which takes as long again to compile.
function(cloche_add_guest name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "STACK;FILES;TRAINING;LINKER;COMPONENT"
                        "OBJECTS;LINK;LINK_DEPENDS;POSTPROCESS;DEPENDS;WARM")
  set(out ${CLOCHE_RUNTIME_OUTPUT}/${name})
  if(NOT arg_COMPONENT)
    set(arg_COMPONENT runtime)
  endif()
  _cloche_guest_commands(${name} ${out} ${arg_STACK})
  add_custom_target(guest-${name}-metered ALL DEPENDS ${out}.metered.cwasm)
  add_dependencies(guest-${name}-metered guest-${name})
  _cloche_warm_images(${name} ${out})
  add_custom_target(guest-${name}-warm ALL DEPENDS ${layers})
  add_dependencies(guest-${name}-warm guest-${name})
  install(FILES ${out}.wasm ${out}.image ${out}.plain.cwasm ${out}.metered.cwasm ${layers}
          DESTINATION libexec/cloche COMPONENT ${arg_COMPONENT})

  # For tests, the guest of a later release: a larger stack moves every address in it.
  if(CLOCHE_TESTS)
    unset(arg_TRAINING)
    math(EXPR larger "${arg_STACK} + 65536")
    _cloche_guest_commands(${name}-rebuilt ${PROJECT_BINARY_DIR}/rebuilt/${name} ${larger})
    add_dependencies(guest-${name}-rebuilt guest-${name})
  endif()
endfunction()

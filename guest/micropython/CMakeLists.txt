cloche_third_party(micropython micropython)
cloche_third_party(binaryen binaryen)

file(GLOB sources CONFIGURE_DEPENDS *.c)
cloche_wasm_objects(
  micropython-port SOURCES ${sources}
  FLAGS -isystem ${micropython}/include -DNDEBUG -Wno-missing-field-initializers
        -mllvm -wasm-enable-sjlj)

set(root ${CMAKE_CURRENT_BINARY_DIR}/root)
set(library ${root}/usr/lib/micropython)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS lib/*.py _cloche/*.py)
add_custom_command(
  OUTPUT ${root}.stamp
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${root}
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/lib ${library}
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/_cloche ${library}/_cloche
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${micropython}/asyncio ${library}/asyncio
  COMMAND ${CMAKE_COMMAND} -E touch ${root}.stamp
  DEPENDS ${modules}
  COMMENT "Collecting MicroPython's library" VERBATIM)

cloche_add_guest(
  micropython
  OBJECTS micropython-port
  STACK 1048576
  FILES ${root}
  LINK ${micropython}/lib/libmicropython.a -lsetjmp
  POSTPROCESS ${CMAKE_CURRENT_SOURCE_DIR}/rewrite.sh ${binaryen}/node_modules/.bin/wasm-opt
  DEPENDS ${root}.stamp)
install(FILES ${micropython}/LICENSE DESTINATION libexec/cloche/licenses RENAME micropython.txt
        COMPONENT runtime)

cloche_third_party(quickjs quickjs)
cloche_third_party(mbedtls mbedtls)
cloche_third_party(brotli brotli)
cloche_third_party(wasm-libs wasm_libs)
cloche_third_party(javascript-libs libs)
cloche_third_party(node-library node_library)
find_program(CLOCHE_NODE NAMES node nodejs REQUIRED)

# The bundler, the type checker and editors all look for packages here.
file(CREATE_LINK ${libs}/node_modules ${CMAKE_CURRENT_SOURCE_DIR}/node_modules SYMBOLIC)

# A quarter of the native stack, because a call takes more of that than of this one.
set(stack_bytes 4194304)
file(GLOB c_sources CONFIGURE_DEPENDS native/*.c)
cloche_wasm_objects(
  guest-javascript-native
  SOURCES ${c_sources}
  FLAGS -DSTACK_BYTES=${stack_bytes} -isystem${quickjs}/include -isystem${mbedtls}/include
        -isystem${brotli}/include -isystem${wasm_libs}/include)

set(files ${CMAKE_CURRENT_BINARY_DIR}/files)
set(builder ${CMAKE_CURRENT_BINARY_DIR}/build.cjs)
set(licenses ${CLOCHE_RUNTIME_OUTPUT}/licenses/javascript.txt)
file(GLOB_RECURSE ts_sources CONFIGURE_DEPENDS src/*.ts build/*.ts)
add_custom_command(
  OUTPUT ${files}.stamp ${licenses}
  COMMAND ${libs}/node_modules/.bin/esbuild build/main.ts --bundle --platform=node --target=node18
          --external:esbuild --log-level=warning --outfile=${builder}
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${libs}/node_modules
          ${CLOCHE_NODE} ${builder} ${quickjs}/bin/compile ${node_library}/lib ${files}
          ${licenses} ${node_library}/licenses/node.txt
          ${quickjs}/licenses/quickjs.txt ${mbedtls}/licenses/mbedtls.txt
          ${brotli}/licenses/brotli.txt ${wasm_libs}/licenses/zlib.txt
  COMMAND ${CMAKE_COMMAND} -E touch ${files}.stamp
  DEPENDS ${ts_sources}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Bundling the JavaScript runtime" VERBATIM)
install(FILES ${licenses} DESTINATION libexec/cloche/licenses COMPONENT runtime)

cloche_add_guest(
  javascript
  OBJECTS guest-javascript-native
  STACK ${stack_bytes}
  FILES ${files}
  TRAINING training.js
  LINK -Wl,--wrap=fmod,--wrap=js_atod
       ${quickjs}/lib/libquickjs.a ${mbedtls}/lib/libmbedcrypto.a ${brotli}/lib/libbrotli.a
       ${wasm_libs}/lib/libz.a
  DEPENDS ${files}.stamp)

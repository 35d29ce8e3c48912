find_library(CLOCHE_SSL libssl.a REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(cloche-proxy ${sources})
target_link_libraries(cloche-proxy PRIVATE cloche ${CLOCHE_SSL} ${CLOCHE_CRYPTO})
set_target_properties(cloche-proxy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CLOCHE_RUNTIME_OUTPUT})
install(TARGETS cloche-proxy DESTINATION libexec/cloche COMPONENT runtime)

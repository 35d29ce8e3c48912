# Static, because its jail has no libraries.
add_executable(cloche-gvisor launcher.cc)
target_link_libraries(cloche-gvisor PRIVATE cloche-base)
cloche_link_statically(cloche-gvisor)
set_target_properties(cloche-gvisor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CLOCHE_RUNTIME_OUTPUT})
install(TARGETS cloche-gvisor DESTINATION libexec/cloche COMPONENT runtime)

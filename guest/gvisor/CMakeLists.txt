# Static, because it starts before there is a root file system.
add_executable(cloche-gvisor-init init.cc)
target_link_libraries(cloche-gvisor-init PRIVATE cloche-base)
cloche_link_statically(cloche-gvisor-init)
set_target_properties(cloche-gvisor-init PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CLOCHE_RUNTIME_OUTPUT})
install(TARGETS cloche-gvisor-init DESTINATION libexec/cloche COMPONENT runtime)

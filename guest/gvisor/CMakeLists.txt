# Static, because it starts before there is a root file system.
add_executable(cloche-gvisor-init init.cc obstacles.cc)
target_link_libraries(cloche-gvisor-init PRIVATE cloche-base)
cloche_link_statically(cloche-gvisor-init)
set_target_properties(cloche-gvisor-init PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CLOCHE_RUNTIME_OUTPUT})
install(TARGETS cloche-gvisor-init DESTINATION libexec/cloche COMPONENT runtime)

# It names no C library, so a program of any image can load it.
add_library(cloche-gvisor-preload MODULE preload.cc)
target_compile_options(cloche-gvisor-preload PRIVATE -fno-sanitize=all -fno-stack-protector)
target_link_options(cloche-gvisor-preload PRIVATE -fno-sanitize=all -nostdlib)
set_target_properties(cloche-gvisor-preload PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY
                                                              ${CLOCHE_RUNTIME_OUTPUT})
add_dependencies(cloche-gvisor-init cloche-gvisor-preload)
install(TARGETS cloche-gvisor-preload DESTINATION libexec/cloche COMPONENT runtime)

add_executable(cloche-write-jail-filters write_filters.cc)
target_link_libraries(cloche-write-jail-filters PRIVATE cloche-base)
add_custom_command(OUTPUT filters.cc COMMAND cloche-write-jail-filters filters.cc
                   DEPENDS cloche-write-jail-filters)

# Static, because a dynamic loader would be a tenth of the time that a jail takes to start.
add_executable(cloche-jail monitor.cc ${CMAKE_CURRENT_BINARY_DIR}/filters.cc)
target_link_libraries(cloche-jail PRIVATE cloche-base)
cloche_link_statically(cloche-jail)
set_target_properties(cloche-jail PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CLOCHE_RUNTIME_OUTPUT})
install(TARGETS cloche-jail DESTINATION libexec/cloche COMPONENT runtime)

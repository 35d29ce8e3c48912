# It needs no C library, so any QEMU can load it.
add_library(cloche-qemu-files MODULE qemu_files.cc)
target_include_directories(cloche-qemu-files PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(cloche-qemu-files PRIVATE -fno-sanitize=all -fno-stack-protector)
target_link_options(cloche-qemu-files PRIVATE -fno-sanitize=all -nostdlib)
set_target_properties(cloche-qemu-files PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY
                                                             ${CLOCHE_RUNTIME_OUTPUT})
install(TARGETS cloche-qemu-files DESTINATION libexec/cloche COMPONENT runtime)

# find_package(cloche) gives the target cloche::cloche, and cloche_RUNTIME_DIR: the folder to pass to
# cloche::set_runtime_dir if the installation has been moved from its prefix.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/clocheTargets.cmake)
cmake_path(SET cloche_RUNTIME_DIR NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../../libexec/cloche)

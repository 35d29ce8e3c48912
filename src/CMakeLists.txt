# Dependencies point one way: see docs/internals/architecture.md.

find_package(nlohmann_json 3.11 REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(SQLite3 REQUIRED)
# Only its headers are used, so that the command needs no further shared library.
find_path(CLOCHE_TOML toml++/toml.h REQUIRED)
find_library(CLOCHE_CRYPTO libcrypto.a REQUIRED)
find_library(CLOCHE_SECCOMP libseccomp.a REQUIRED)
find_library(CLOCHE_ZSTD libzstd.a REQUIRED)
find_library(CLOCHE_ZLIB libz.a REQUIRED)

# What the worker shares with the host. The linker leaves out whatever a program does not use.
file(GLOB sources CONFIGURE_DEPENDS base/*.cc wire/*.cc confine/*.cc)
add_library(cloche-base STATIC ${sources})
target_include_directories(
  cloche-base PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                     $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(cloche-base PUBLIC cxx_std_20)
target_link_libraries(cloche-base PUBLIC Threads::Threads
                      PRIVATE ${CLOCHE_CRYPTO} ${CLOCHE_SECCOMP} ${CLOCHE_ZSTD}
                              $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
                              $<BUILD_INTERFACE:Boost::headers>)
set_property(SOURCE base/paths.cc PROPERTY COMPILE_DEFINITIONS
             CLOCHE_INSTALLED_RUNTIME_DIR="${CMAKE_INSTALL_PREFIX}/libexec/cloche")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS wire/rpc/*.cc http/*.cc policy/*.cc images/*.cc
     broker/*.cc tiers/*.cc session/*.cc)
cloche_join_by_folder(sources)
add_library(cloche STATIC ${sources})
add_library(cloche::cloche ALIAS cloche)
target_link_libraries(cloche PUBLIC cloche-base
                      PRIVATE ${SQLite3_LIBRARIES} ${CLOCHE_ZLIB} $<BUILD_INTERFACE:Boost::headers>)
target_compile_definitions(cloche PRIVATE CLOCHE_VERSION="${PROJECT_VERSION}")

# The host's Python runs this around its pip.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/programs
     programs/pip_wrapper/*.py)
foreach(file IN LISTS sources)
  configure_file(programs/${file} ${CLOCHE_RUNTIME_OUTPUT}/${file} COPYONLY)
  install(FILES programs/${file} DESTINATION libexec/cloche/pip_wrapper COMPONENT runtime)
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS service/*.cc doors/*.cc)
list(FILTER sources EXCLUDE REGEX "/cli/main.cc$")
if(CLOCHE_EXAMPLE_ONLY)
  # The linker drops the other commands, and with them all that calls the other doors.
  list(FILTER sources INCLUDE REGEX "/doors/cli/[^/]*$")
  set_property(SOURCE doors/cli/main.cc PROPERTY COMPILE_DEFINITIONS CLOCHE_EXAMPLE_ONLY)
endif()
cloche_join_by_folder(sources)
add_library(cloche-doors STATIC ${sources})
target_link_libraries(cloche-doors PUBLIC cloche)
target_include_directories(cloche-doors SYSTEM PRIVATE ${CLOCHE_TOML})

add_executable(cloche-cli doors/cli/main.cc)
# Each shared library adds to every start, so the command has its own SQLite.
find_library(CLOCHE_SQLITE libsqlite3.a REQUIRED)
target_link_libraries(cloche-cli PRIVATE cloche-doors cloche ${CLOCHE_SQLITE} CLI11::CLI11)
set_target_properties(cloche-cli PROPERTIES OUTPUT_NAME cloche
                                            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS cloche-cli COMPONENT runtime)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(clocheConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS cloche cloche-base EXPORT clocheTargets COMPONENT development)
install(EXPORT clocheTargets NAMESPACE cloche:: DESTINATION lib/cmake/cloche COMPONENT development)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/clocheConfig.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/clocheConfigVersion.cmake
        DESTINATION lib/cmake/cloche COMPONENT development)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/cloche TYPE INCLUDE COMPONENT development)

# Links the programs so that they need only glibc 2.28 of their host, and adds the Python modules of
# the wheels. The target `portable` builds them. It changes no compiler flag, so on x86-64 the objects
# are those of `make build`. tools/dist fills CLOCHE_PORTABLE_KIT with these folders:
#
#   debian     Debian's static libraries for the processor
#   glibc      glibc 2.28
#   cp311 ...  the headers of each Python

set(triple ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
set(debian ${CLOCHE_PORTABLE_KIT}/debian)
set(libraries ${debian}/usr/lib/${triple})
set(glibc ${CLOCHE_PORTABLE_KIT}/glibc)
set(folder ${PROJECT_SOURCE_DIR}/src/programs/portable)
cloche_third_party(curl curl)

# These define functions in place of others, so they are objects and not an archive.
file(GLOB sources CONFIGURE_DEPENDS ${folder}/glibc_*.cc)
add_library(portable-library OBJECT ${sources} ${folder}/curl.cc)
target_link_libraries(portable-library PRIVATE cloche-base)
# glibc declares as never null some arguments that its own functions check.
target_compile_options(portable-library PRIVATE -fno-delete-null-pointer-checks)

# The compiler's own folders hold a newer glibc, so the old one must come before them.
function(link_with_old_glibc target)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:portable-library>)
  target_link_options(${target} PRIVATE --sysroot=${glibc} -B${glibc}/usr/lib64 -L${glibc}/usr/lib64
                                        LINKER:-rpath-link,${glibc}/lib64)
  set(archives ${ARGN} ssl crypto z zstd sqlite3)
  list(TRANSFORM archives REPLACE "(.+)" "${libraries}/lib\\1.a")
  target_link_libraries(${target} PRIVATE ${curl}/${CMAKE_SYSTEM_PROCESSOR}/libcurl.a ${archives}
                                          pthread dl rt util)
endfunction()

# The command and the proxy look names up, which takes the host's own glibc.
target_sources(cloche-cli PRIVATE ${folder}/libedit.cc)
link_with_old_glibc(cloche-cli edit tinfo bsd)
link_with_old_glibc(cloche-proxy)

# The others are static, so that their walls meet the same system calls on every host.
foreach(target IN ITEMS compile reader checker)
  cloche_link_statically(cloche-${target})
  # These would load the host's libraries. Code that is dropped names them; any other fails to link.
  target_link_options(cloche-${target} PRIVATE LINKER:--wrap=getaddrinfo,--wrap=getpwuid_r)
endforeach()
target_link_options(cloche-reader PRIVATE LINKER:--wrap=dlopen)
set(static_programs compile reader checker worker jail agent wait)
set(modules node-reseed)
if(NOT CMAKE_CROSSCOMPILING)
  list(APPEND static_programs gvisor gvisor-init vm-init)
  list(APPEND modules cloche-gvisor-preload cloche-qemu-files)
endif()
list(TRANSFORM static_programs PREPEND cloche-)
foreach(target IN LISTS static_programs)
  target_link_options(${target} PRIVATE --sysroot=${debian} -B${libraries} -L${libraries})
endforeach()

add_custom_target(portable)
add_dependencies(portable cloche-cli cloche-proxy ${static_programs} ${modules})

# nanobind's own CMake functions serve one Python in a build, and only one that runs here.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --include_dir OUTPUT_VARIABLE nanobind
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(runtime ${nanobind}/../src/nb_combined.cpp)
set_source_files_properties(${runtime} PROPERTIES COMPILE_OPTIONS "-w;-fno-strict-aliasing"
                                                  COMPILE_DEFINITIONS "NB_BUILD;NB_COMPACT_ASSERTIONS")
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sdk/python/native/*.cc)
cloche_join_by_folder(sources)
file(WRITE ${PROJECT_BINARY_DIR}/exports.map "{ global: PyInit__native; local: *; };\n")
foreach(python IN ITEMS cp311 cp312)
  add_library(module-${python} MODULE ${sources} ${runtime})
  target_include_directories(module-${python} SYSTEM PRIVATE ${CLOCHE_PORTABLE_KIT}/${python}
                             ${nanobind} ${nanobind}/../ext/robin_map/include)
  target_link_libraries(module-${python} PRIVATE cloche)
  link_with_old_glibc(module-${python})
  # sdk/python/CMakeLists.txt says why the unwinder is the shared one.
  get_target_property(options module-${python} LINK_OPTIONS)
  list(REMOVE_ITEM options -static-libgcc)
  set_target_properties(module-${python} PROPERTIES PREFIX "" LINK_OPTIONS "${options}")
  target_link_options(module-${python} PRIVATE LINKER:--version-script=exports.map)
  add_dependencies(portable module-${python})
endforeach()
target_compile_definitions(module-cp312 PRIVATE Py_LIMITED_API=0x030C0000)

if(NOT CMAKE_CROSSCOMPILING)
  cloche_third_party(wasmtime-arm wasmtime_arm)
  add_executable(compile-for-arm EXCLUDE_FROM_ALL ${folder}/compile_for_arm.cc)
  target_link_libraries(compile-for-arm PRIVATE cloche-wasm-shared
                                                ${wasmtime_arm}/lib/libwasmtime-cross-compiler.a)
endif()

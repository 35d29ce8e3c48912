# The Python package: laid out in build/python for a checkout, and installed into a wheel.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# Python ends threads by unwinding them with the shared unwinder, which a static copy cannot join.
get_directory_property(options LINK_OPTIONS)
list(REMOVE_ITEM options -static-libgcc)
set_directory_properties(PROPERTIES LINK_OPTIONS "${options}")

set(package ${PROJECT_BINARY_DIR}/python/cloche)
file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
cloche_join_by_folder(sources)
nanobind_add_module(cloche-python STABLE_ABI NOMINSIZE PROTECT_STACK NB_SUPPRESS_WARNINGS ${sources})
# Warnings in nanobind's own library are not ours to mend.
get_target_property(nanobind_library cloche-python LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX ^nanobind)
target_compile_options(${nanobind_library} PRIVATE -w)
target_link_libraries(cloche-python PRIVATE cloche)
# The process may hold other copies of OpenSSL and of the C++ library.
target_link_options(cloche-python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(cloche-python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB modules CONFIGURE_DEPENDS cloche/*.py cloche/*.pyi cloche/py.typed)
file(GLOB adapters CONFIGURE_DEPENDS cloche/integrations/*.py)
if(SKBUILD)
  install(TARGETS cloche-python DESTINATION ${SKBUILD_PLATLIB_DIR}/cloche COMPONENT python)
  install(FILES ${modules} DESTINATION ${SKBUILD_PLATLIB_DIR}/cloche COMPONENT python)
  install(FILES ${adapters} DESTINATION ${SKBUILD_PLATLIB_DIR}/cloche/integrations COMPONENT python)
else()
  file(MAKE_DIRECTORY ${package})
  foreach(module IN LISTS modules)
    cmake_path(GET module FILENAME name)
    file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/cloche/integrations ${package}/integrations SYMBOLIC)
endif()

file(GLOB licence ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
file(READ "${licence}" nanobind_licence)
file(READ ${nanobind_ROOT}/../ext/robin_map/include/tsl/robin_map.h header)
string(FIND "${header}" "#ifndef" comment_length)
string(SUBSTRING "${header}" 0 ${comment_length} robin_map_licence)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/python-sdk.txt
     "nanobind\n\n${nanobind_licence}\nrobin-map\n\n${robin_map_licence}\n")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/python-sdk.txt DESTINATION libexec/cloche/licenses
        COMPONENT python)

# The Python guest again, with libraries linked in and laid into its site-packages.

cloche_third_party(data-toolchain toolchain)

set(extensions ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR}/tools
               ${Python_EXECUTABLE} -B -m extensions)
file(GLOB tools CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tools/extensions/*.py
     ${PROJECT_SOURCE_DIR}/tools/pgo/*.py)
if(CLOCHE_PGO)
  set(training ${plain_build}/python-linked.wasm ${plain_build}/python-counting.memory)
endif()

cloche_wasm_objects(guest-data-flags SOURCES float_flags.c)
get_property(flags TARGET guest-data-flags PROPERTY OBJECTS)

# Makes the guest python-<kind> from third_party/<kind>-libraries. The other arguments name its warm
# images.
function(add_guest_with_libraries kind)
  cloche_third_party(${kind}-libraries libraries)
  set(modules ${CMAKE_CURRENT_BINARY_DIR}/${kind}-modules)
  add_custom_command(
    OUTPUT ${modules}/table.c
    COMMAND ${extensions} combine ${libraries} ${flags} ${modules}
    DEPENDS ${tools} ${flags} guest-data-flags
    COMMENT "Giving the ${kind} guest's extension modules names of their own" VERBATIM)
  cloche_wasm_objects(guest-${kind}-objects SOURCES dlopen.c thread_locals.c ${modules}/table.c)

  # The root is made of links, which the image's tool follows.
  set(files ${CMAKE_CURRENT_BINARY_DIR}/${kind}-root)
  add_custom_command(
    OUTPUT ${files}.stamp
    COMMAND rm -rf ${files}
    COMMAND cp -rs ${root} ${files}
    COMMAND cp -rs ${libraries}/site-packages/. ${files}/${site_packages}
    COMMAND ${CMAKE_COMMAND} -E touch ${files}.stamp
    DEPENDS ${root}.stamp
    COMMENT "Laying out the ${kind} guest's files" VERBATIM)

  file(GLOB archives ${libraries}/lib/*.a)
  cloche_add_guest(python-${kind}
    OBJECTS ${interpreter} guest-data-flags guest-${kind}-objects
    STACK ${stack}
    FILES ${files}
    COMPONENT ${kind}
    WARM ${ARGN}
    LINKER ${toolchain}/bin/wasm-c++
    LINK ${link} @${modules}/objects.txt ${archives}
    POSTPROCESS ${extensions} finish ${training}
    LINK_DEPENDS ${training} ${tools}
    DEPENDS ${files}.stamp)
  cloche_list_packages(python-${kind} ${files} ${kind})
  install(DIRECTORY ${libraries}/licenses/ DESTINATION libexec/cloche/licenses/${kind}
          COMPONENT ${kind})
endfunction()

set(warm requests numpy pandas matplotlib.pyplot pandas+matplotlib.pyplot)
add_guest_with_libraries(data ${warm})
if(CLOCHE_SCIENCE)
  add_guest_with_libraries(science ${warm} scipy.stats scipy.stats+pandas sklearn
                           sklearn+matplotlib.pyplot seaborn sklearn+seaborn statsmodels.api)
endif()

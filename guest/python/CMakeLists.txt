cloche_third_party(wasm-libs libraries)
cloche_third_party(cpython-native native)
cloche_third_party(cpython cpython)
cloche_third_party(python-wheels wheels)

file(GLOB sources CONFIGURE_DEPENDS *.c)
cloche_wasm_objects(guest-python-objects SOURCES ${sources}
  FLAGS -DNDEBUG -isystem ${cpython}/include -isystem ${libraries}/include)

# CPython's own `_ctypes`, on a stand-in for libffi.
set(ctypes _ctypes.c callbacks.c callproc.c cfield.c stgdict.c)
list(TRANSFORM ctypes PREPEND ${native}/source/Modules/_ctypes/)
cloche_wasm_objects(guest-python-ctypes SOURCES ${ctypes}
  FLAGS -w -DNDEBUG -I${CMAKE_CURRENT_SOURCE_DIR}/ctypes -isystem ${cpython}/include
        -isystem ${cpython}/include/internal)
cloche_wasm_objects(guest-python-ffi SOURCES ctypes/ffi.c
  FLAGS -DNDEBUG -isystem ${cpython}/include)

set(root ${CMAKE_CURRENT_BINARY_DIR}/root)
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS lib/*.py lib/*.json)
add_custom_command(
  OUTPUT ${root}.stamp
  COMMAND ${native}/bin/python3.13 -I ${CMAKE_CURRENT_SOURCE_DIR}/make_root.py
          ${native}/source ${cpython} ${wheels}/site-packages ${root}
  COMMAND ${CMAKE_COMMAND} -E touch ${root}.stamp
  DEPENDS make_root.py ${python_files}
  COMMENT "Laying out the Python guest's files" VERBATIM)

# guest.h says what wrapping does.
set(wrapped
  _Py_HandlePending _PyEval_MakePendingCalls Py_MakePendingCalls PyErr_CheckSignals
  _PyAST_Compile _PyThreadState_Bind _pysqlite_seterror __strftime_fmt_1
  PyErr_SetFromErrno PyErr_SetFromErrnoWithFilenameObject PyErr_SetFromErrnoWithFilenameObjects
  PyErr_WarnExplicitObject _PyErr_WarnExplicitObjectWithContext _PyUnicode_InternMortal
  cloche_wait cloche_yield _PyLong_Add _PyLong_Subtract _PyLong_Multiply)
foreach(operator IN ITEMS Remainder FloorDivide And Or Xor Rshift Lshift)
  list(APPEND wrapped PyNumber_${operator} PyNumber_InPlace${operator})
endforeach()
list(TRANSFORM wrapped PREPEND -Wl,--wrap=)

# The data guest shares this one's training, by the names of their functions.
set(link ${wrapped} -Wl,--keep-section=name,--no-demangle
         -L${cpython}/lib -lpython3.13 -lmpdec -lexpat -lHacl_Hash_SHA2
         -L${libraries}/lib -lz -lbz2 -llzma -lsqlite3
         -lwasi-emulated-signal -lwasi-emulated-getpid -lwasi-emulated-process-clocks)
set(interpreter guest-python-objects guest-python-ctypes guest-python-ffi)
set(stack 6291456)
set(site_packages usr/local/lib/python3.13/site-packages)

# Writes <guest>.packages, from which the host knows what that guest has built in.
function(cloche_list_packages guest guest_root component)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/list_packages.py)
  set(out ${CLOCHE_RUNTIME_OUTPUT}/${guest}.packages)
  add_custom_command(
    OUTPUT ${out}
    COMMAND ${Python_EXECUTABLE} ${script} ${guest_root}/${site_packages} ${out}
    DEPENDS ${script} ${guest_root}.stamp VERBATIM)
  add_custom_target(guest-${guest}-packages DEPENDS ${out})
  add_dependencies(guest-${guest} guest-${guest}-packages)
  install(FILES ${out} DESTINATION libexec/cloche COMPONENT ${component})
endfunction()

cloche_add_guest(python
  OBJECTS ${interpreter}
  STACK ${stack}
  FILES ${root}
  TRAINING training.py
  WARM requests
  LINK ${link} -ldl
  DEPENDS ${root}.stamp)
cloche_list_packages(python ${root} runtime)
install(DIRECTORY ${libraries}/licenses DESTINATION libexec/cloche COMPONENT runtime)

if(CLOCHE_DATA)
  set(plain_build ${CMAKE_CURRENT_BINARY_DIR})
  add_subdirectory(data)
endif()

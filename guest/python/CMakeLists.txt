cloche_third_party(wasm-libs libraries)
cloche_third_party(cpython-native native)
cloche_third_party(cpython cpython)
cloche_third_party(python-wheels wheels)

file(GLOB sources CONFIGURE_DEPENDS *.c)
cloche_wasm_objects(guest-python-objects SOURCES ${sources}
  FLAGS -DNDEBUG -isystem ${cpython}/include -isystem ${libraries}/include)

set(root ${CMAKE_CURRENT_BINARY_DIR}/root)
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS lib/*.py)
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
  cloche_wait cloche_yield)
list(TRANSFORM wrapped PREPEND -Wl,--wrap=)

cloche_add_guest(python
  OBJECTS guest-python-objects
  STACK 6291456
  FILES ${root}
  TRAINING training.py
  LINK ${wrapped} -L${cpython}/lib -lpython3.13 -lmpdec -lexpat -lHacl_Hash_SHA2
       -L${libraries}/lib -lz -lbz2 -llzma -lsqlite3
       -lwasi-emulated-signal -lwasi-emulated-getpid -lwasi-emulated-process-clocks -ldl
  DEPENDS ${root}.stamp)
install(DIRECTORY ${libraries}/licenses DESTINATION libexec/cloche COMPONENT runtime)

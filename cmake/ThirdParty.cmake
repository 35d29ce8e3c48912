# Sets `variable` to the folder that holds the built third_party/<name>, building it if need be.
function(cloche_third_party name variable)
  execute_process(
    COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/provide.py ${name}
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} ${folder} PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE recipes CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/third_party/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${recipes})

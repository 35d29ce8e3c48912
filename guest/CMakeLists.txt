# The WASI layer comes first, because each wasm guest links it.
file(GLOB guests CONFIGURE_DEPENDS */CMakeLists.txt)
list(TRANSFORM guests REPLACE "/CMakeLists.txt$" "")
list(REMOVE_ITEM guests ${CMAKE_CURRENT_SOURCE_DIR}/wasi)
foreach(guest IN ITEMS wasi ${guests})
  add_subdirectory(${guest})
endforeach()

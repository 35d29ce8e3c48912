file(GLOB sources CONFIGURE_DEPENDS *.c *.S)
cloche_wasm_objects(guest-wasi SOURCES ${sources})

# libc.c replaces these functions of libc.
set(wrapped open openat mkdir mkdirat chmod fchmod fchmodat statvfs fstatvfs)
list(TRANSFORM wrapped PREPEND -Wl,--wrap=)
set_property(TARGET guest-wasi PROPERTY GUEST_LINK_FLAGS ${wrapped})

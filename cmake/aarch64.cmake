# The toolchain file with which `make dist` builds the programs for Arm.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
# It runs the program that writes the jail's filters.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)

# Characters and arithmetic behave as on x86-64. Debian's headers are this machine's, but for those
# that differ by processor.
set(CMAKE_CXX_FLAGS_INIT "-fsigned-char -ffp-contract=off -Wno-psabi \
-idirafter ${CLOCHE_PORTABLE_KIT}/debian/usr/include/aarch64-linux-gnu")
# Only Boost's headers are used.
list(APPEND CMAKE_PREFIX_PATH /usr/lib/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu/cmake)

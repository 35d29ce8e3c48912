// Fits SQLite to the sandbox: its queries notice interrupts, and its locks need no lock files.
#include "guest.h"
// Python.h must come first.
#include <fcntl.h>
#include <sqlite3.h>

enum { STEPS_PER_CHECK = 10000 };
// WASI has no F_GETLK or F_UNLCK; these are the numbers that SQLite gives them.
enum { GET_LOCK = 12, UNLOCKED = 2 };

static int should_stop(void* unused) { return cloche_interrupt_pending != 0; }

static int watch_connection(sqlite3* connection, char** error, const void* api) {
  sqlite3_progress_handler(connection, STEPS_PER_CHECK, should_stop, NULL);
  return SQLITE_OK;
}

// A query that was stopped raises KeyboardInterrupt, in place of OperationalError.
int __real__pysqlite_seterror(void* state, sqlite3* connection);
int __wrap__pysqlite_seterror(void* state, sqlite3* connection) {
  int code = sqlite3_errcode(connection);
  if (code == SQLITE_INTERRUPT && PyErr_CheckSignals() < 0) {
    return code;
  }
  return __real__pysqlite_seterror(state, connection);
}

// SQLite settles the locks of one process's connections by itself, and uses `fcntl` only to keep
// other processes out. Its default for WASI, a lock folder, lets no two connections even read at
// once.
static int grant_lock(int descriptor, int operation, ...) {
  if (operation != GET_LOCK) {
    return 0;
  }
  va_list arguments;
  va_start(arguments, operation);
  va_arg(arguments, struct flock*)->l_type = UNLOCKED;
  va_end(arguments);
  return 0;
}

bool sqlite_boot(void) {
  sqlite3_vfs* files = sqlite3_vfs_find("unix");
  return files &&
         files->xSetSystemCall(files, "fcntl", (sqlite3_syscall_ptr)grant_lock) == SQLITE_OK &&
         sqlite3_vfs_register(files, true) == SQLITE_OK &&
         sqlite3_auto_extension((void (*)(void))watch_connection) == SQLITE_OK;
}

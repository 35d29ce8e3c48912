"""Linux's error numbers, which programs expect. WASI, and so `uerrno`, has others."""

EPERM = 1
ENOENT = 2
EINTR = 4
EIO = 5
EBADF = 9
EAGAIN = 11
ENOMEM = 12
EACCES = 13
EEXIST = 17
EXDEV = 18
ENOTDIR = 20
EISDIR = 21
EINVAL = 22
EMFILE = 24
EFBIG = 27
ENOSPC = 28
EROFS = 30
ENAMETOOLONG = 36
ENOTEMPTY = 39
ELOOP = 40
ETIMEDOUT = 110

errorcode = {number: name for name, number in list(globals().items()) if name.startswith("E")}

// The guest's side of mounts; src/broker/mounts.h has the protocol. Every path is canonical, and
// the guest's own. A function that returns int gives 0 or an errno: ESTALE if no mount holds the
// path any more.
#pragma once

#include "listing.h"
#include "vfs.h"

/// Takes the `mounts` of a `configure` frame.
void mounts_configure(cloche_reader granted);
/// Whether `path` is a mount, or is inside one.
bool mounts_hold(cloche_span path);
bool mounts_at_or_beneath(cloche_span path);
/// Adds each name in the folder `path` that is a mount, or leads to one.
int mounts_list_beneath(const char* path, listing* entries);
bool mount_is_writable(cloche_span path);

/// Describes the longest prefix of `path` that exists, going through folders only, and gives its
/// length.
int mount_find(cloche_span path, struct stat* status, size_t* reached);
int mount_read_link(cloche_span path, char* into, size_t capacity, size_t* size);
int mount_list(const char* path, listing* entries);
int mount_read(const char* path, uint64_t offset, char* into, size_t size, size_t* done);
/// Moves `*position` to the end of what was written.
int mount_write(const char* path, uint64_t* position, bool append, cloche_span data, size_t* done);
int mount_resize(const char* path, uint64_t size);
int mount_change(const char* path, const attribute_change* change);
int mount_create(const char* path, mode_t permissions, bool exclusive);
int mount_mkdir(const char* path, mode_t permissions);
int mount_symlink(const char* path, cloche_span target);
int mount_link(const char* from, const char* to);
int mount_rename(const char* from, const char* to);
int mount_unlink(const char* path);
int mount_rmdir(const char* path);

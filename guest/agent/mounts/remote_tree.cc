#include "remote_tree.h"

#include <sys/stat.h>

#include <ratio>

#include "base/errors.h"

namespace cloche::agent {
namespace {

constexpr int kListingPage = 64 << 10;
constexpr std::uint32_t kPreferredTransfer = 128 << 10;

fuse_attr stand_in(std::uint32_t type) { return {.ino = 1, .mode = type | 0755U, .nlink = 1}; }

void split_time(const Value& time, std::uint64_t& seconds, std::uint32_t& nanoseconds) {
  const std::int64_t rest = ((time.integer() % std::nano::den) + std::nano::den) % std::nano::den;
  seconds = (time.integer() - rest) / std::nano::den;
  nanoseconds = rest;
}

}  // namespace

Expected<Value> RemoteTree::ask(const char* operation, const std::string& path,
                                Value::Map more) const {
  more.insert(more.end(),
              {{"operation", operation}, {"mount", mount_}, {"path", Value::Bytes{path}}});
  return ask_(std::move(more));
}

std::map<std::string, std::uint32_t> RemoteTree::ways_in(const std::string& path) const {
  std::map<std::string, std::uint32_t> ways;
  for (const auto& [place, is_file] : inner_) {
    if (place.starts_with(path + '/')) {
      const std::string rest = place.substr(path.size() + 1);
      const std::string name = rest.substr(0, rest.find('/'));
      ways[name] = is_file && name == rest ? S_IFREG : S_IFDIR;
    }
  }
  return ways;
}

Expected<fuse_attr> RemoteTree::attributes(const std::string& path) const {
  if (const auto inner = inner_.find(path); inner != inner_.end()) {
    return stand_in(inner->second ? S_IFREG : S_IFDIR);
  }
  const Value found = CLOCHE_TAKE(ask("find", path));
  if (found["reached"].integer() != std::ssize(path)) {
    return ways_in(path).empty() ? Expected<fuse_attr>(Error{.system_code = ENOENT})
                                 : stand_in(S_IFDIR);
  }
  fuse_attr attributes{};
  attributes.ino = found["inode"].integer();
  attributes.size = found["size"].integer();
  attributes.blocks = (attributes.size + 511) / 512;
  attributes.mode = found["mode"].integer();
  attributes.nlink = found["links"].integer();
  attributes.blksize = kPreferredTransfer;
  split_time(found["accessed"], attributes.atime, attributes.atimensec);
  split_time(found["modified"], attributes.mtime, attributes.mtimensec);
  split_time(found["changed"], attributes.ctime, attributes.ctimensec);
  return attributes;
}

Expected<std::vector<RemoteTree::Item>> RemoteTree::list(const std::string& path) const {
  const std::map<std::string, std::uint32_t> ways = ways_in(path);
  std::vector<Item> items{{".", S_IFDIR, 1}, {"..", S_IFDIR, 1}};
  for (const auto& [name, type] : ways) {
    items.push_back({name, type, 1});
  }
  for (Value cursor = 0; !cursor.is_null();) {
    Expected<Value> page = ask("list", path, {{"cursor", cursor}, {"size", kListingPage}});
    if (!page && page.error().system_code == ENOENT && !ways.empty()) {
      break;
    }
    CLOCHE_TRY(page);
    for (const Value& entry : (*page)["entries"].items()) {
      const Value::List& fields = entry.items();
      if (const std::string& name = fields[0].get<Value::Bytes>()->data; !ways.contains(name)) {
        items.push_back({name, static_cast<std::uint32_t>(fields[1].integer()),
                         static_cast<std::uint64_t>(fields[2].integer())});
      }
    }
    cursor = page->take("next");
  }
  return items;
}

}  // namespace cloche::agent

#include "nodes.h"

#include <algorithm>
#include <vector>

namespace cloche::agent {

Nodes::Nodes(std::uint32_t root_type) { look_up("", root_type); }

Nodes::Node* Nodes::find(std::uint64_t number) {
  const auto found = nodes_.find(number);
  return found != nodes_.end() ? &found->second : nullptr;
}

Nodes::Node* Nodes::find(const std::string& path) {
  const auto found = numbers_.find(path);
  return found != numbers_.end() ? find(found->second) : nullptr;
}

std::uint64_t Nodes::look_up(const std::string& path, std::uint32_t type) {
  if (const Node* known = find(path); known == nullptr || known->type != type) {
    removed(path);
    numbers_[path] = ++last_number_;
    nodes_[last_number_] = {path, type};
  }
  ++find(path)->lookups;
  return numbers_[path];
}

void Nodes::forget(std::uint64_t number, std::uint64_t lookups) {
  Node* node = find(number);
  if (node == nullptr || (node->lookups -= std::min(lookups, node->lookups)) > 0) {
    return;
  }
  if (node->is_named) {
    numbers_.erase(node->path);
  }
  nodes_.erase(number);
}

void Nodes::removed(const std::string& path) {
  if (Node* node = find(path)) {
    node->is_named = false;
    numbers_.erase(path);
  }
}

void Nodes::renamed(const std::string& from, const std::string& to) {
  // '0' is the character after '/'.
  std::vector<std::pair<std::string, std::uint64_t>> moved(numbers_.lower_bound(from + '/'),
                                                           numbers_.lower_bound(from + '0'));
  if (const auto own = numbers_.find(from); own != numbers_.end()) {
    moved.emplace_back(*own);
  }
  for (const auto& [path, number] : moved) {
    numbers_.erase(path);
    const std::string& now = nodes_[number].path = to + path.substr(from.size());
    removed(now);
    numbers_[now] = number;
  }
}

}  // namespace cloche::agent

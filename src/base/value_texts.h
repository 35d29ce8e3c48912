#pragma once

#include <string>
#include <vector>

#include "cloche/value.h"

namespace cloche {

/// The content of text or of bytes, as which paths and arguments travel. Else empty.
inline std::string text_of(const Value& value) {
  const auto* bytes = value.get<Value::Bytes>();
  return bytes != nullptr ? bytes->data : std::string(value.text());
}

inline std::vector<std::string> texts_of(const Value& list) {
  std::vector<std::string> texts;
  for (const Value& item : list.items()) {
    texts.push_back(text_of(item));
  }
  return texts;
}

}  // namespace cloche

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/bigint.h"
#include "base/errors.h"
#include "base/json.h"

namespace cloche {
namespace {

/// Builds a `Value` from the parser's events.
class Builder {
 public:
  explicit Builder(std::size_t max_depth) : max_depth_(max_depth) {}

  bool null() { return add({}); }
  bool boolean(bool flag) { return add(flag); }
  bool number_integer(std::int64_t number) { return add(number); }
  bool number_unsigned(std::uint64_t number) {
    return number <= std::numeric_limits<std::int64_t>::max()
               ? add(number)
               : number_float(static_cast<double>(number), std::to_string(number));
  }
  bool number_float(double number, const std::string& literal) {
    auto digits = convert_digits(literal, 10, 16);
    return digits ? add(Value::Tagged("bigint", *std::move(digits))) : add(number);
  }
  bool string(std::string& text) { return add(std::move(text)); }
  static bool binary(nlohmann::json::binary_t& /*never_in_text*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(Value::Map{}); }
  bool start_array(std::size_t /*size*/) { return open(Value::List{}); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool key(std::string& name) {
    open_.back().get<Value::Map>()->emplace_back(std::move(name), Value());
    return true;
  }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const std::exception& error) {
    // Drop the library's identifier at the front, and the input that it quotes at the end.
    std::string_view message = error.what();
    message.remove_prefix(message.find("] ") + 2);
    problem_ =
        printable(message.substr(0, std::min<std::size_t>(message.find("; last read"), 200)));
    return false;
  }

  Value take() { return std::move(root_); }
  const std::string& problem() const { return problem_; }

 private:
  bool add(Value value) {
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (auto* list = open_.back().get<Value::List>()) {
      list->push_back(std::move(value));
    } else {
      open_.back().get<Value::Map>()->back().second = std::move(value);
    }
    return true;
  }
  bool open(Value container) {
    if (open_.size() == max_depth_) {
      problem_ = cat("it nests more than ", max_depth_, " deep");
      return false;
    }
    open_.push_back(std::move(container));
    return true;
  }
  bool close() {
    Value finished = std::move(open_.back());
    open_.pop_back();
    return add(std::move(finished));
  }

  std::size_t max_depth_;
  std::vector<Value> open_;
  Value root_;
  std::string problem_;
};

/// Blanks each comma that has only space and comments between it and a closing bracket.
std::string without_trailing_commas(std::string_view original) {
  std::string text(original);
  const auto end_of = [&](std::string_view closer, std::size_t from) {
    const std::size_t found = text.find(closer, from);
    return found == std::string::npos ? text.size() : found + closer.size() - 1;
  };
  std::size_t comma = std::string::npos;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = std::string_view(text).substr(at);
    if (rest.starts_with("//")) {
      at = end_of("\n", at);
    } else if (rest.starts_with("/*")) {
      at = end_of("*/", at + 2);
    } else if (std::string_view(" \t\r\n").find(rest[0]) == std::string_view::npos) {
      if ((rest[0] == '}' || rest[0] == ']') && comma != std::string::npos) {
        text[comma] = ' ';
      }
      comma = rest[0] == ',' ? at : std::string::npos;
      if (rest[0] == '"') {
        for (++at; at < text.size() && text[at] != '"'; at += text[at] == '\\' ? 2 : 1) {
        }
      }
    }
  }
  return text;
}

}  // namespace

Expected<Value> parse_json(std::string_view text, JsonDialect dialect, std::size_t max_depth) {
  const bool lenient = dialect == JsonDialect::kLenient;
  std::string repaired;
  if (lenient) {
    repaired = without_trailing_commas(text);
    text = repaired;
  }
  Builder builder(max_depth);
  if (!nlohmann::json::sax_parse(text, &builder, nlohmann::json::input_format_t::json,
                                 /*strict=*/true, /*ignore_comments=*/lenient)) {
    return fail("invalid JSON: ", builder.problem());
  }
  return builder.take();
}

}  // namespace cloche

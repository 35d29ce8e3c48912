#include "doors/cli/history_text.h"

#include <cmath>

#include "base/exact_text.h"
#include "base/text.h"

namespace cloche::cli {
namespace {

/// Every line has the mark, so that no text of a guest can pass for a heading or for another part.
std::string marked_lines(std::string_view mark, std::string_view text) {
  std::string lines;
  for (const std::string_view line : split(trim_end(text, "\n"), '\n')) {
    lines += cat("  ", mark, ' ', line, '\n');
  }
  return lines;
}

std::string exact_field(const Value& entry, std::string_view key) {
  const Value& text = entry[cat(key, "_text")];
  return text.is_null() ? exact_text(entry[key]) : replace_all(cat(text.text()), "\n", " ");
}

std::string call_to_tool(const Value& call) {
  return cat(exact_text(call["tool"]), " with ", exact_field(call, "arguments"));
}

std::string heading_of(const Value& entry) {
  const std::string_view kind = entry["kind"].text();
  std::string heading = cat(entry["time"].text(), "  ", kind);
  if (kind == "approval") {
    heading += cat("  ", entry["approved"].flag() ? "approved" : "refused", " by ",
                   entry["by"].is_null() ? "somebody" : exact_text(entry["by"]), " through ",
                   entry["through"].text());
  } else if (kind == "gap") {
    heading += cat("  ", entry["records"].integer(), " records could not be written");
  } else if (!entry["status"].is_null()) {
    heading += cat("  ", entry["status"].text());
  }
  if (const auto* millis = entry["wall_ms"].get<double>()) {
    heading += cat("  ", std::llround(*millis), " ms");
  }
  return heading + (entry["truncated"].flag() ? "  (truncated)\n" : "\n");
}

}  // namespace

std::string describe_entry(const Value& entry) {
  std::string text = heading_of(entry) + marked_lines(">", entry["code"].text());
  const auto add = [&](std::string_view key, std::string_view mark, const auto& describe) {
    text += entry[key].is_null() ? "" : marked_lines(mark, describe(entry[key]));
  };
  const auto as_text = [](const Value& field) { return field.text(); };
  add("inputs", "inputs", [&](const Value&) { return exact_field(entry, "inputs"); });
  add("tool", ">", [&](const Value&) { return call_to_tool(entry); });
  add("url", ">", [&](const Value& url) { return cat(entry["method"].text(), ' ', url.text()); });
  add("stdout", "|", as_text);
  add("stderr", "!", as_text);
  add("text", "=", as_text);
  add("result", "=", [&](const Value&) { return exact_field(entry, "result"); });
  add("status_code", "=", exact_text);
  add("error", "!",
      [](const Value& error) { return cat(error["name"].text(), ": ", error["message"].text()); });
  add("reason", "reason", as_text);
  add("pending", "waits for", call_to_tool);
  for (const Value& display : entry["displays"].items()) {
    std::vector<std::string_view> types;
    for (const auto& [type, content] : display.entries()) {
      types.push_back(type.text());
    }
    text += marked_lines("shows", join(types, ", "));
  }
  for (const Value& file : entry["files"].items()) {
    text += marked_lines(file["change"].text(), exact_text(file["path"]));
  }
  return text;
}

}  // namespace cloche::cli

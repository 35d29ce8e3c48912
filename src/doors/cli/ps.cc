// `cloche ps`: a server's sandboxes, as its console lists them.
#include <algorithm>
#include <array>
#include <memory>

#include "base/errors.h"
#include "base/fd.h"
#include "base/json.h"
#include "doors/cli/commands.h"
#include "doors/cli/listing.h"
#include "doors/cli/serving.h"
#include "http/client.h"
#include "http/curl.h"
#include "service/moment.h"

namespace cloche::cli {
namespace {

constexpr std::uint64_t kLargestListing = 256 << 20;
constexpr std::chrono::seconds kTimeForListing{60};

struct PsFlags {
  std::optional<std::string> url;
  bool json = false;
};

Expected<Value> fetch_sandboxes(const std::string& server) {
  const std::string key = chosen_key();
  if (key.empty() || !is_header_value(key)) {
    return fail("set CLOCHE_API_KEY to a key of the server");
  }
  const Expected<Curl>& curl = Curl::load();
  CLOCHE_TRY(curl);
  const Url url = CLOCHE_TAKE(in_context(Url::parse(*curl, server), "--url: "));
  const HttpRequest request{
      "GET",
      cat(trim_end(url.target.substr(0, url.target.find('?')), "/"), "/console/api/sandboxes"),
      {{"Authorization", "Bearer " + key}},
      {}};
  const HttpResponse response =
      CLOCHE_TAKE(in_context(http::Client().perform({.url = url,
                                                     .request = request,
                                                     .give_up = [] { return false; },
                                                     .max_body = kLargestListing,
                                                     .timeout = kTimeForListing}),
                             "cannot reach ", url.origin(), ": "));
  if (response.status == 401) {
    return fail(url.origin(), " does not know the key in CLOCHE_API_KEY");
  }
  Expected<Value> body = parse_json(response.body);
  if (response.status == 200 && body && (*body)["sandboxes"].get<Value::List>() != nullptr) {
    if ((*body)["incomplete"].flag()) {
      say("a replica is away, so this list lacks its sandboxes");
    }
    return body->take("sandboxes");
  }
  const std::string_view message = body ? (*body)["message"].text() : "";
  return fail(url.origin(), " gave no list of sandboxes, but the status ", response.status,
              message.empty() || response.status == 404
                  ? "; is it a `cloche serve` of this release?"
                  : ": " + quote(message));
}

std::string describe_age(std::uint64_t seconds) {
  for (const auto& [length, unit] : {std::pair(86400U, 'd'), {3600U, 'h'}, {60U, 'm'}}) {
    if (seconds >= length) {
      return cat(seconds / length, unit);
    }
  }
  return cat(seconds, 's');
}

std::string table_of(const Value::List& sandboxes) {
  std::vector<std::vector<std::string>> rows{
      {"ID", "NAME", "TENANT", "DOOR", "TIER", "STATE", "CPU", "MEMORY", "AGE"}};
  for (const Value& sandbox : sandboxes) {
    std::vector<std::string>& row = rows.emplace_back();
    for (const char* key : {"id", "name", "tenant", "door", "tier", "state"}) {
      // A client chooses a name, and must not be able to add a row with it.
      const std::string text =
          replace_all(replace_all(printable(sandbox[key].text()), "\n", "\\n"), "\t", "\\t");
      row.push_back(text.empty() ? "-" : text);
    }
    const bool runs = sandbox["memory_limit"].integer() > 0;
    const std::int64_t tenths = sandbox["cpu_ms"].integer() / 100;
    row.push_back(runs ? cat(tenths / 10, '.', tenths % 10, 's') : "-");
    row.push_back(runs ? mebibytes(sandbox["memory"].integer()) : "-");
    const service::Moment now = service::now();
    const service::Moment created =
        service::parse_moment(cat(sandbox["created"].text())).value_or(now);
    row.push_back(describe_age((now - std::min(now, created)) / 1000));
  }
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    std::ranges::transform(
        row, widths, widths.begin(),
        [](const std::string& cell, std::size_t width) { return std::max(width, cell.size()); });
  }
  std::string table;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column + 1 < row.size(); ++column) {
      table += padded(row[column], widths[column]);
    }
    table += row.back() + '\n';
  }
  return table;
}

}  // namespace

Subcommand ps_command() {
  const auto flags = std::make_shared<PsFlags>();
  return {
      .name = "ps",
      .summary = "List the sandboxes of a server",
      .footer = "The key is $CLOCHE_API_KEY. The operator's key lists every tenant's sandboxes.",
      .flags = {{"--url", "URL", "The server, such as http://127.0.0.1:3000", &flags->url},
                {"--json", "", "Print JSON", &flags->json}},
      .run = [flags]() -> Expected<int> {
        if (!flags->url) {
          return fail(
              "give the server's --url; `cloche sessions list` lists the sessions that are stored "
              "here");
        }
        const Value sandboxes = CLOCHE_TAKE(fetch_sandboxes(*flags->url));
        return flags->json ? print_json(sandboxes) : print(table_of(sandboxes.items()));
      },
  };
}

}  // namespace cloche::cli

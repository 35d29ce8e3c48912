#include "service/record.h"

#include <algorithm>
#include <mutex>
#include <thread>

#include "base/crypto.h"
#include "policy/fields.h"

namespace cloche::service {

std::uint32_t cpu_count() {
  static const std::uint32_t count = std::max(std::thread::hardware_concurrency(), 1U);
  return count;
}

Moment distinct_now() {
  static std::mutex mutex;
  static Moment last = 0;
  const std::lock_guard lock(mutex);
  return last = std::max(now(), last + 1);
}

std::string random_uuid() {
  return cat(random_hex(4), '-', random_hex(2), "-4", random_hex(2).substr(1), "-8",
             random_hex(2).substr(1), '-', random_hex(6));
}

std::string Record::note(const std::string& key) const {
  const auto found = notes.find(key);
  return found != notes.end() ? found->second : "";
}

void Record::make_distinct() {
  id = random_hex(kIdLength / 2);
  source.clear();
  access_token = random_hex(24);
  traffic_token = random_hex(24);
  host_key = random_hex(16);
  started = distinct_now();
  paused = false;
  quota_used = 0;
  recovered.reset();
}

Record Record::for_snapshot() const {
  return {.source = id,
          .tier = tier,
          .image = image,
          .memory = memory,
          .env = env,
          .directory = directory,
          .started = distinct_now()};
}

std::optional<Moment> Record::expiry() const {
  return paused && paused_retention ? std::optional(ends + Moment{*paused_retention} * 1000)
                                    : std::nullopt;
}

Value Record::to_value() const {
  return Value::Map{{"id", id},
                    {"template", template_name},
                    {"source", source},
                    {"tier", name_of(tier)},
                    {"image", image},
                    {"memory", memory},
                    {"disk", disk},
                    {"quota_used", quota_used},
                    {"env", value_of(env)},
                    {"metadata", value_of(metadata)},
                    {"network", service::to_value(network)},
                    {"internet", value_of(network.internet)},
                    {"auto_pause", auto_pause},
                    {"auto_pause_memory", value_of(auto_pause_memory)},
                    {"auto_resume", auto_resume},
                    {"timeout", timeout},
                    {"paused_retention", value_of(paused_retention)},
                    {"access_token", access_token},
                    {"traffic_token", traffic_token},
                    {"host_key", host_key},
                    {"started", started},
                    {"ends", ends},
                    {"has_memory", has_memory},
                    {"resumed", resumed},
                    {"recovered", value_of(recovered)},
                    {"door", door},
                    {"name", name},
                    {"notes", value_of(notes)},
                    {"directory", directory},
                    {"disposable", disposable},
                    {"idle_timeout", value_of(idle_timeout)}};
}

Expected<Record> Record::read(Value stored) {
  Record record;
  record.network = CLOCHE_TAKE(read_network_rules(stored["network"]));
  Value network_read_above;
  CLOCHE_TRY(Fields(std::move(stored))
                 .required("id", record.id)
                 .required("template", record.template_name)
                 .required("source", record.source)
                 .required("tier", record.tier)
                 .required("image", record.image)
                 .required("memory", record.memory)
                 .required("disk", record.disk)
                 .optional("quota_used", record.quota_used)
                 .required("env", record.env)
                 .required("metadata", record.metadata)
                 .required("network", network_read_above)
                 .optional("internet", record.network.internet)
                 .required("auto_pause", record.auto_pause)
                 .optional("auto_pause_memory", record.auto_pause_memory)
                 .required("auto_resume", record.auto_resume)
                 .required("timeout", record.timeout)
                 .optional("paused_retention", record.paused_retention)
                 .required("access_token", record.access_token)
                 .required("traffic_token", record.traffic_token)
                 .required("host_key", record.host_key)
                 .required("started", record.started)
                 .required("ends", record.ends)
                 .required("has_memory", record.has_memory)
                 .optional("resumed", record.resumed)
                 .optional("recovered", record.recovered)
                 .optional("door", record.door)
                 .optional("name", record.name)
                 .optional("notes", record.notes)
                 .optional("directory", record.directory)
                 .optional("disposable", record.disposable)
                 .optional("idle_timeout", record.idle_timeout)
                 .finish());
  record.paused = record.source.empty();
  return record;
}

Expected<Options> Record::within(const Offer& offer) const {
  const bool has_images = traits_of(tier).is_machine;
  if (!image.empty() && !has_images && offer.has_tier(tier)) {
    return refusal(ErrorKind::kInvalid, "the ", name_of(tier),
                   " tier has no images; use gvisor or vm");
  }
  OptionRequest request;
  request.ask(&Options::tier, tier).ask(&Options::env, env);
  request.ask(&Options::allow_hosts, CLOCHE_TAKE(network.narrow(offer.options.allow_hosts)));
  if (!image.empty() || !has_images) {
    request.ask(&Options::image, image);
  }
  if (memory != 0) {
    request.ask(&Options::memory, std::optional<std::optional<std::uint64_t>>(memory));
  }
  return offer.narrow(std::move(request));
}

Value to_value(const NetworkRules& rules) {
  Value::Map fields{{"allowPublicTraffic", rules.public_ports}};
  for (const auto& [key, list] :
       {std::pair("allowOut", &rules.allow), std::pair("denyOut", &rules.deny)}) {
    if (!list->empty()) {
      fields.emplace_back(key, value_of(*list));
    }
  }
  return fields;
}

Expected<NetworkRules> read_network_rules(const Value& stored) {
  if (!stored.is_null() && stored.get<Value::Map>() == nullptr) {
    return refusal(ErrorKind::kInvalid, "network: expected an object");
  }
  NetworkRules rules;
  CLOCHE_TRY(read_field(stored, "allowOut", rules.allow));
  CLOCHE_TRY(read_field(stored, "denyOut", rules.deny));
  CLOCHE_TRY(read_field(stored, "allowPublicTraffic", rules.public_ports));
  return rules;
}

}  // namespace cloche::service

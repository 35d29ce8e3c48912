#include "doors/e2b/builder.h"

#include "base/json.h"
#include "doors/e2b/listing.h"
#include "http/status.h"
#include "policy/fields.h"

namespace cloche::e2b {
namespace {

constexpr std::chrono::minutes kTimeToGetReady{10};

}  // namespace

Builder::~Builder() {
  if (sandbox_) {
    std::ignore = sandbox_->end("built");
  }
}

Expected<std::vector<Builder::Base>> Builder::bases() const {
  const Offer& offer = builds_.offer_;
  const service::Templates& templates = builds_.settings_.templates;
  const auto base_of = [](const Template& of) {
    return Base{{.tier = of.tier, .image = of.image}};
  };
  const std::string& name = recipe_.image.empty() ? recipe_.from_template : recipe_.image;
  if (!templates.find(name) &&
      (is_default_template(name) || name.substr(0, name.find(':')) == "e2bdev/base")) {
    // In a machine the steps are root, and can write everywhere, as they expect.
    const Tier own = offer.options.tier, machine = service::first_machine_tier(offer).value_or(own);
    return machine == own ? std::vector{base_of({own})}
                          : std::vector{base_of({machine}), base_of({own})};
  }
  if (!recipe_.image.empty()) {
    return std::vector{base_of(CLOCHE_TAKE(templates.for_image(name, offer)))};
  }
  if (const std::optional<Template> found = templates.find(name)) {
    return std::vector{base_of(*found)};
  }
  if (const auto snapshot = builds_.computers_.find_snapshot(without_default_tag(name))) {
    return std::vector{Base{snapshot->record, snapshot}};
  }
  return refusal(ErrorKind::kNotFound, "the template ", quote(name), " was not found");
}

Expected<std::size_t> Builder::begin(Base base) {
  base.record.memory =
      order_.memory != 0 && !base.record.has_memory ? order_.memory : base.record.memory;
  // A step's files may hold what the operator's settings gave it, so those are part of its key.
  const Options options = CLOCHE_TAKE(base.record.within(builds_.offer_));
  std::string key = write_json(Value::List{
      name_of(options.tier), options.image, value_of(options.memory), value_of(options.disk),
      value_of(options.packages), value_of(options.env), base.snapshot ? base.snapshot->key : ""});
  keys_.clear();
  std::size_t spared = 0;
  // A cached step has only files, and would lose the processes of the base.
  base_has_memory_ = base.record.has_memory && traits_of(options.tier).saves_memory;
  bool forced = recipe_.force || base_has_memory_;
  for (const Step& step : recipe_.steps) {
    keys_.push_back(key = step.key_after(key));
    forced = forced || step.force;
    if (const auto cached = forced ? std::nullopt : builds_.steps_.find(key)) {
      base = {cached->record, cached};
      spared = keys_.size();
    }
  }
  record_ = base.record;
  record_.door = kBuildDoor;
  record_.timeout = builds_.caps_.max_timeout / std::chrono::seconds(1);
  const Content content =
      base.snapshot ? CLOCHE_TAKE(builds_.computers_.content_of(*base.snapshot)) : Content{};
  sandbox_ = CLOCHE_TAKE(builds_.computers_.create(record_, base.snapshot ? &content : nullptr));
  inside_ = std::static_pointer_cast<SandboxRoutes>(CLOCHE_TAKE(sandbox_->enter()));
  return spared;
}

Record Builder::outcome(bool has_memory) const {
  Record record = sandbox_->record().for_snapshot();
  record.notes = {{kStartNote, record_.note(kStartNote)}, {kReadyNote, record_.note(kReadyNote)}};
  record.env = record_.env;
  record.directory = record_.directory;
  record.has_memory = has_memory;
  return record;
}

void Builder::cache(std::size_t step) {
  Record record = outcome(false);
  record.id = keys_[step];
  const Expected<Content> content = sandbox_->capture(false);
  const Expected<void> added =
      content ? builds_.steps_.add(record, content->bytes) : content.error();
  if (!added) {
    log_.add(cat("The step is not cached: ", added.error().message), "warn");
  }
}

Expected<void> Builder::run() {
  log_.begin_step("base");
  const std::vector<Base> choices = CLOCHE_TAKE(bases());
  Expected<std::size_t> spared = begin(choices.front());
  if (!spared && choices.size() > 1 && http::kind_of(spared.error()) == ErrorKind::kUnsupported) {
    log_.add(spared.error().message, "warn");
    spared = begin(choices.back());
  }
  CLOCHE_TRY(spared);
  log_.add(cat("Building in the ", name_of(record_.tier), " tier"));

  Workshop workshop(inside_->computer(), record_, log_);
  for (std::size_t at = 0; at < recipe_.steps.size(); ++at) {
    const Step& step = recipe_.steps[at];
    log_.begin_step(cat(at + 1));
    log_.add(cat(at < *spared ? "CACHED " : "", '[', at + 1, '/', recipe_.steps.size(), "] ",
                 step.describe()));
    if (at < *spared) {
      continue;
    }
    std::optional<Content> archive;
    if (step.kind == Step::Kind::kCopy) {
      const auto upload = builds_.uploads_.find(step.files_hash);
      if (!upload) {
        return fail("the files of ", quote(step.describe()), " have not been uploaded");
      }
      archive = CLOCHE_TAKE(builds_.computers_.content_of(*upload));
    }
    CLOCHE_TRY(in_context(workshop.perform(step, archive ? archive->bytes : std::string_view()),
                          quote(step.describe()), " failed: "));
    // Its share of the budget goes before a save takes another.
    archive.reset();
    if (!base_has_memory_ && (step.kind == Step::Kind::kRun || step.kind == Step::Kind::kCopy)) {
      cache(at);
    }
  }

  log_.begin_step("finalize");
  CLOCHE_TRY(record_.within(builds_.offer_));
  workshop.keep_path_at_login();
  return finish(workshop);
}

Expected<void> Builder::finish(Workshop& workshop) {
  const bool starts = !recipe_.start_command.empty();
  const bool saves_processes = traits_of(record_.tier).saves_memory;
  Record record = outcome(saves_processes && (starts || base_has_memory_));
  record.notes[kBuildNote] = order_.build_id;
  const auto start = [&] {
    return workshop.start_service(recipe_.start_command, recipe_.ready_command, kTimeToGetReady);
  };
  if (saves_processes || !starts) {
    CLOCHE_TRY(start());
  }
  const Content content = CLOCHE_TAKE(sandbox_->capture(record.has_memory));
  if (!saves_processes && starts) {
    // Each sandbox will run it anew, so it is tried only now that it can leave no trace.
    CLOCHE_TRY(start());
    record.notes[kStartNote] = recipe_.start_command;
    record.notes[kReadyNote] = recipe_.ready_command;
  }
  return publish(builds_.computers_, std::move(record), order_.ids, content.bytes);
}

}  // namespace cloche::e2b

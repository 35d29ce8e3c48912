#include "doors/e2b/settings.h"

#include "doors/e2b/ids.h"
#include "doors/e2b/sandbox_routes.h"

namespace cloche::e2b {

bool is_default_template(std::string_view name) {
  return name == "base" || name == "code-interpreter-v1";
}

std::optional<Template> Settings::find_template(const std::string& name, const Offer& offer) const {
  const std::optional<Template> found = templates.find(name);
  return !found && is_default_template(name) ? Template{offer.options.tier} : found;
}

bool Settings::saves_memory(Tier tier, std::optional<bool> asked) const {
  return asked.value_or(traits_of(tier).saves_memory || !falls_back_to_files);
}

Computers::Door computer_door() {
  return {.label = "e2b",
          .variables =
              [](const Record& record) {
                return Environment{{"E2B_SANDBOX", "true"},
                                   {"E2B_SANDBOX_ID", client_id_of(record)},
                                   {"E2B_TEMPLATE_ID", record.template_name}};
              },
          .attach =
              [](const Record& record, std::shared_ptr<Computer> computer) {
                return SandboxRoutes::create(
                    {record.id, std::move(computer), record.env, record.directory});
              }};
}

}  // namespace cloche::e2b

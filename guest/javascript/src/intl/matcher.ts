// One copy for all services.
export * from "npm:@formatjs/intl-localematcher";

import { PluralRules as Plurals } from "@formatjs/intl-pluralrules";

import { withData } from "./data";

export const PluralRules = withData("PluralRules", Plurals);

import { NumberFormat as Numbers } from "@formatjs/intl-numberformat";

import { withData } from "./data";

export const NumberFormat = withData("NumberFormat", Numbers);

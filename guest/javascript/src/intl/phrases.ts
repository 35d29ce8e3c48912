import { DisplayNames as Names } from "@formatjs/intl-displaynames";
import Lists from "@formatjs/intl-listformat";
import RelativeTimes from "@formatjs/intl-relativetimeformat";

import { withData } from "./data";

export { DurationFormat } from "@formatjs/intl-durationformat";

export const DisplayNames = withData("DisplayNames", Names);
export const ListFormat = withData("ListFormat", Lists);
export const RelativeTimeFormat = withData("RelativeTimeFormat", RelativeTimes);

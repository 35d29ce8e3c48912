// Stands in for `tr46`, and loads it only for a domain that needs it.
import { load } from "../lazy";

export function toASCII(domain: string, options: object): string | null {
  return /[^ -~]|xn--/i.test(domain)
    ? load("web/idna").toASCII(domain, options)
    : domain.toLowerCase();
}

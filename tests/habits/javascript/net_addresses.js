const net = require("node:net");

const candidates = [
  "192.168.1.10", "256.1.1.1", "01.2.3.4", "1.2.3", "::1", "2001:DB8::8a2e:370:7334", "::ffff:10.0.0.1",
  "fe80::1%eth0", "1::2::3", "12345::", "[::1]", "::1/64", "example.com", "", undefined,
];
for (const text of candidates) console.log(text, net.isIP(text), net.isIPv4(text), net.isIPv6(text));

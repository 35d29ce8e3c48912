export const navigator = {
  hardwareConcurrency: 1,
  language: "en-US",
  languages: ["en-US"],
  platform: "linux",
  userAgent: `Node.js/${String(parseInt(process.versions.node))}`,
};

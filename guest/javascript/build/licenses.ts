// Gathers the licence texts that must ship with the guest.
import * as fs from "node:fs";
import * as path from "node:path";

interface Manifest {
  name: string;
  version: string;
  license?: string;
}

function section(title: string, files: string[]): string {
  return `==== ${title}\n\n${files.map((file) => fs.readFileSync(file, "utf8")).join("\n")}\n`;
}

function packageSection(folder: string): string {
  const manifest = JSON.parse(fs.readFileSync(`${folder}/package.json`, "utf8")) as Manifest;
  const texts = fs.readdirSync(folder).filter((name) => /licen[cs]e|notice/i.test(name));
  const title = `${manifest.name} ${manifest.version} (${manifest.license ?? "see below"})`;
  return section(
    title,
    texts.map((name) => `${folder}/${name}`),
  );
}

/** `inputs` are the paths of all files that went into the bundles. */
export function writeLicenses(target: string, texts: string[], inputs: string[]): void {
  const folders = inputs.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []);
  const sections = [
    ...texts.map((file) => section(path.basename(file, ".txt"), [file])),
    ...[...new Set(folders)].sort().map(packageSection),
  ];
  fs.mkdirSync(path.dirname(target), { recursive: true });
  fs.writeFileSync(target, sections.join("\n"));
}

// Writes the bundle into the folder that it is given. Names carry a hash, so that browsers may keep them for ever.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const outdir = process.argv[2];
const { outputFiles, metafile } = await build({
  entryPoints: ["src/main.tsx", "src/icon.svg"],
  outdir,
  entryNames: "[name]-[hash]",
  chunkNames: "[name]-[hash]",
  loader: { ".woff2": "file", ".svg": "copy" },
  bundle: true,
  splitting: true,
  minify: true,
  format: "esm",
  target: ["chrome120", "firefox121", "safari17"],
  metafile: true,
  write: false,
});

const outputs = Object.entries(metafile.outputs);
const [script, main] = outputs.find(([, output]) => output.entryPoint === "src/main.tsx");
const [icon] = outputs.find(([path]) => path.endsWith(".svg"));
const staticName = (path) => `dashboard/${basename(path)}`;
const manifest = {
  script: staticName(script),
  chunks: main.imports.filter(({ kind }) => kind === "import-statement").map(({ path }) => staticName(path)),
  style: staticName(main.cssBundle),
  icon: staticName(icon),
};

const libraries = new Set(
  Object.keys(metafile.inputs).map((path) => /^node_modules\/((@[^/]+\/)?[^/]+)/.exec(path)?.[1]),
);
const licence = (name) => {
  const { version, license } = JSON.parse(readFileSync(`node_modules/${name}/package.json`));
  const path = `node_modules/${name}/LICENSE`;
  return `${name} ${version} (${license})\n\n${existsSync(path) ? readFileSync(path) : ""}`;
};

rmSync(outdir, { recursive: true, force: true });
mkdirSync(outdir, { recursive: true });
for (const { path, contents } of outputFiles) {
  writeFileSync(path, contents);
  if (/\.(js|css)$/.test(path)) writeFileSync(`${path}.gz`, gzipSync(contents, { level: 9 }));
}
writeFileSync(join(outdir, "licences.txt"), [...libraries].filter(Boolean).sort().map(licence).join("\n\n"));
writeFileSync(join(outdir, "manifest.json"), JSON.stringify(manifest));

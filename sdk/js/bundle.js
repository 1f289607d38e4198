/** How jco's bundler joins a plugin, its packages and the SDK into one script. */

import { writeFileSync } from "node:fs";
import { SourceMap } from "node:module";

/**
 * jco rewrites `\p{...}` within its line but gives no source map, which would drop the whole file
 * from tracebacks. A null map says that nothing moved.
 * @param {{plugins: any[]}} options
 */
function options({ plugins }) {
  const rewriter = plugins.flat(Infinity).find((plugin) => plugin?.name === "jco-engine-compat");
  const { transform } = rewriter;
  rewriter.transform = (/** @type {string} */ source, /** @type {string} */ path) => {
    const code = transform(source, path);
    return code && { code, map: null };
  };
}

/**
 * Keeps the file and line that each line of the bundle came from: in the bundle for tracebacks,
 * and in a file for errors during the build.
 * @param {unknown} _options
 * @param {Record<string, any>} files
 */
function generateBundle(_options, files) {
  for (const [name, file] of Object.entries(files)) {
    if (name.endsWith(".map")) delete files[name];
    if (file.type !== "chunk") continue;
    const map = new SourceMap(file.map);
    /** @type {string[]} */
    const lines = file.code.split("\n");
    const origins = lines.flatMap((text, line) => {
      const entry = map.findEntry(line, text.length);
      const isMapped = "originalSource" in entry && entry.originalSource !== undefined;
      if (!isMapped || entry.generatedLine !== line) return [];
      const source = entry.originalSource.replace(/^(\.\.\/)+/, "").replace(/.*node_modules\//, "");
      if (source.startsWith("sdk/src/guest/")) return [];
      return [[line + 1, `${source}:${entry.originalLine + 1}`]];
    });
    const table = JSON.stringify(Object.fromEntries(origins));
    file.code += `\nglobalThis.witwireLineOrigins = ${table};`;
    writeFileSync("build/origins.json", table);
  }
}

export default {
  external: [/^witwire:/],
  transform: { target: "es2024" },
  output: { sourcemap: "hidden", keepNames: true },
  plugins: [{ name: "witwire-line-origins", options, generateBundle }],
};

// Evaluates an ecosystem file, and writes what it exports to descriptor 3 as JSON.
'use strict';

{ // Under node -e, a name at the top level would be a global of the file's too.
  const { realpathSync, writeFileSync } = require('fs');
  const { createRequire } = require('module');
  const { dirname } = require('path');
  const { pathToFileURL } = require('url');

  // What is left is gpm's own command line, in which some files look for --env.
  const file = realpathSync(process.argv.splice(1, 1)[0]);
  const url = pathToFileURL(file).href;
  const inherited = { ...process.env };

  const load = async () => {
    // With these, a CommonJS file works even where its name or package.json makes it an ES module.
    const common = { exports: {} };
    Object.assign(globalThis, { module: common, exports: common.exports, require: createRequire(file), __filename: file, __dirname: dirname(file) });
    const loaded = await import(url);
    let config = await (loaded.default ?? (Object.keys(loaded).length > 0 ? { ...loaded } : common.exports));
    if (config?.__esModule && config.default) config = await config.default;
    return typeof config === 'function' ? config() : config;
  };

  /** @type {(key: string, value: unknown) => unknown} */
  const plain = (_, value) => {
    if (value instanceof RegExp) return `re:${value.ignoreCase ? '(?i)' : ''}${value.source}`;
    if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value))) return String(value);
    return value;
  };

  /** @param {unknown} error */
  const lineOf = (error) => {
    const stack = error instanceof Error ? String(error.stack).replaceAll(url, file) : '';
    return parseInt(stack.split(`${file}:`)[1]) || 0;
  };

  new Promise((resolve) => setImmediate(resolve)) // When this script returns, node resets the global module.
    .then(load)
    .then((config) => {
      const exported = Object.fromEntries(Object.entries(process.env).filter(([name, value]) => inherited[name] !== value));
      writeFileSync(3, JSON.stringify({ config, exported }, plain));
      process.exit(0); // The file may have left a timer or a connection.
    })
    .catch((error) => {
      const line = lineOf(error);
      writeFileSync(3, JSON.stringify({ error: String(error).split('\n')[0], line }));
      // Only node itself can print where an ES module's syntax is wrong.
      if (error instanceof SyntaxError && line === 0) throw error;
      process.exit(1);
    });
}

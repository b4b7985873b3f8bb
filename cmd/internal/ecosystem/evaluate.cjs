// Evaluates an ecosystem file, and writes what it exports to descriptor 3 as JSON.
'use strict';

{ // A block, because under node -e a top-level name would also be a global in the user's file.
  const { realpathSync, writeFileSync } = require('fs');
  const { createRequire } = require('module');
  const { dirname } = require('path');
  const { pathToFileURL } = require('url');

  // After the splice, process.argv is gpm's own command line, in which some files look for --env.
  const [path, namesNotUTF8] = process.argv.splice(1, 2);
  const file = realpathSync(path);
  const url = pathToFileURL(file).href;
  const inherited = { ...process.env };
  const garbled = namesNotUTF8.split('=').filter((name) => inherited[name]);

  const load = async () => {
    // With these globals, a CommonJS file works even if its name or package.json makes it an ES module.
    const common = { exports: {} };
    Object.assign(globalThis, { module: common, exports: common.exports, require: createRequire(file), __filename: file, __dirname: dirname(file) });
    const loaded = await import(url);
    let config = await (loaded.default ?? (Object.keys(loaded).length > 0 ? { ...loaded } : common.exports));
    if (config?.__esModule && config.default) config = await config.default;
    return typeof config === 'function' ? config() : config;
  };

  /** @type {(key: string, value: unknown) => unknown} */
  const plain = (key, value) => {
    // Leave out a plain copy of a variable that node has garbled, so that the app gets the shell's original.
    if (garbled.includes(key) && value === inherited[key]) return undefined;
    const source = garbled.find((name) => typeof value === 'string' && value.includes(String(inherited[name])));
    if (source) {
      throw new Error(`a value is made from the variable ${source}, which is not UTF-8; convert it to UTF-8, or let the app read ${source} itself`);
    }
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

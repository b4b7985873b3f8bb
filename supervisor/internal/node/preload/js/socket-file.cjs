// Decides which Unix sockets gpm shares, and keeps the file of a shared socket in place.
'use strict';

const fs = require('node:fs');
const { basename, dirname, join, resolve } = require('node:path');

/** @param {string} word */
function looksRandom(word) {
  const runs = word.match(/[a-z]+|[A-Z]+|\d+/g) ?? [];
  return /\d{6}/.test(word) || (word.length >= 8 && runs.length >= 5);
}

/** Whether a folder is as mkdtemp() leaves it: new, and this user's alone. @param {string} folder */
function isFresh(folder) {
  const stats = fs.statSync(folder, { throwIfNoEntry: false });
  const born = Date.now() - process.uptime() * 1000;
  return stats !== undefined && stats.birthtimeMs >= born && (stats.mode & 0o077) === 0;
}

/**
 * A path that the next run will not use is for this process's own children, as the pipe of tsx is.
 * @param {string} path absolute
 */
function isPrivate(path) {
  if ([...process.argv, ...Object.values(process.env)].some((text) => text?.includes(path))) return false;
  const own = path.startsWith(`${process.cwd()}/`) ? basename(path) : path;
  if (own.match(/\d+/g)?.includes(String(process.pid))) return true;
  const temporary = require('node:os').tmpdir();
  if (!own.startsWith(`${temporary}/`)) return false;
  return basename(path).split(/[^a-z\d]/i).some(looksRandom) || isFresh(dirname(path));
}

/** gpm keeps a second link to each file that it serves. @param {unknown} path */
function isShared(path) {
  if (typeof path !== 'string') return false;
  const hidden = join(dirname(resolve(path)), `.${basename(path)}.gpm`);
  return fs.existsSync(hidden) && fs.existsSync(path) && fs.statSync(hidden).ino === fs.statSync(path).ino;
}

/** Apps remove the file before they listen, and as they exit. That would cut off the instances that serve. */
function keepSocketFiles() {
  /** @param {any} owner @param {string} name @param {(...args: any[]) => unknown} succeed */
  function guard(owner, name, succeed) {
    owner[name] = new Proxy(owner[name], {
      apply: (remove, self, args) => (isShared(args[0]) ? succeed(...args) : Reflect.apply(remove, self, args)),
    });
  }
  for (const name of ['unlink', 'rm']) {
    guard(fs, name, (...args) => process.nextTick(args.at(-1), null));
    guard(fs, `${name}Sync`, () => undefined);
    guard(fs.promises, name, async () => undefined);
  }
}

module.exports = { isPrivate, keepSocketFiles };

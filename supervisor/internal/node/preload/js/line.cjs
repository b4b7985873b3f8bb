// Questions to gpm that cannot wait for the event loop, as Node answers the app's call at once.
'use strict';

const { readSync, writeSync } = require('node:fs');
const { dial } = require('./internals.cjs');

/** @typedef {import('./channel.cjs').Message} Message */

const PATIENCE_MS = 5000;

/** @param {string} path @returns {(question: object) => Message | undefined} asks gpm, and returns undefined if gpm is gone */
function directLine(path) {
  /** @type {import('./internals.cjs').Handle | undefined} */
  let pipe;

  /** @param {number} fd @param {number} deadline @returns {Message} */
  function readAnswer(fd, deadline) {
    const buffer = Buffer.alloc(1024);
    const nap = new Int32Array(new SharedArrayBuffer(4));
    for (let ms = 0.1; ; ms = Math.min(ms * 2, 20)) {
      try {
        return JSON.parse(buffer.toString('utf8', 0, readSync(fd, buffer))); // A line this short arrives in one read.
      } catch (error) {
        if (/** @type {NodeJS.ErrnoException} */ (error).code !== 'EAGAIN' || Date.now() > deadline) throw error;
        Atomics.wait(nap, 0, 0, ms);
      }
    }
  }

  return (question) => {
    const deadline = Date.now() + PATIENCE_MS;
    for (let tries = 2; tries > 0 && Date.now() < deadline; tries--) { // A daemon that has restarted is dialled again.
      pipe ??= dial(path);
      try {
        writeSync(Number(pipe.fd), `${JSON.stringify(question)}\n`);
        return readAnswer(Number(pipe.fd), deadline);
      } catch {
        pipe.close();
        pipe = undefined;
      }
    }
    return undefined;
  };
}

module.exports = { directLine };

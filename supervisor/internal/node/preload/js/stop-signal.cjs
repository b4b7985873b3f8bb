// Tells gpm that the app handles SIGTERM and not SIGINT. Node catches both in any case, so the kernel cannot tell.
// The sign is that the process holds this file open. gpm can see that while the event loop is busy.
'use strict';

const { closeSync, openSync } = require('node:fs');

/** @type {import('node:events').EventEmitter} */
const emitter = process;
/** @type {number | undefined} */
let sign;

/** @param {Function} listener @returns {string} the same for the listeners that one piece of code adds for each signal */
const shapeOf = (listener) => Function.prototype.toString.call(listener).replace(/SIGINT|SIGTERM|\d+/g, '');

/**
 * A library such as signal-exit listens for both signals, and must not hide the app's own listener.
 * So a listener counts only if the other signal has no listener like it.
 * @param {Function[]} ofSigint @param {Function[]} ofSigterm
 */
function prefersSigterm(ofSigint, ofSigterm) {
  const unpaired = ofSigterm.map(shapeOf);
  for (const shape of ofSigint.map(shapeOf)) {
    const twin = unpaired.indexOf(shape);
    if (twin < 0) return false;
    unpaired.splice(twin, 1);
  }
  return unpaired.length > 0;
}

/** @param {string} signal whose listeners change @param {Function[]} added the listeners that are not yet listed */
function update(signal, added) {
  const listenersOf = (/** @type {string} */ name) => emitter.listeners(name).concat(name === signal ? added : []);
  const wanted = prefersSigterm(listenersOf('SIGINT'), listenersOf('SIGTERM'));
  if (wanted) {
    sign ??= openSync(__filename, 'r');
  } else if (sign !== undefined) {
    closeSync(sign);
    sign = undefined;
  }
}

module.exports = { update };

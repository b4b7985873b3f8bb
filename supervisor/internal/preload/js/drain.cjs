// Ends keep-alive connections without losing a request: each is told in its next
// response. Closing one that looks idle would race with the client's next request.
'use strict';

const diagnostics = require('node:diagnostics_channel');
const { serverPrototype } = require('./internals.cjs');

/** @typedef {import('node:http').ServerResponse} Response */
/** @typedef {import('node:net').Server & {closeIdleConnections?: () => void}} Server */

/** @param {import('./channel.cjs').Channel} channel */
function drainOnRequest(channel) {
  /** @type {Set<Server>} */
  const servers = new Set();
  /** @type {Set<import('node:http2').Http2Session>} */
  const sessions = new Set();
  let draining = false;

  /** @param {import('node:http2').Http2Session} session */
  function noteSession(session) {
    sessions.add(session);
    session.once('close', () => sessions.delete(session));
    if (draining) session.once('stream', () => setImmediate(() => session.close()));
  }

  const prototype = serverPrototype();
  const listen = prototype._listen2;
  prototype._listen2 = function _listen2(...args) {
    if (!servers.has(this)) {
      servers.add(this);
      this.on('session', noteSession).once('close', () => servers.delete(this.off('session', noteSession)));
    }
    return listen.apply(this, args);
  };

  channel.on('gpm:drain', (/** @type {import('./channel.cjs').Message} */ message) => {
    if (draining) return;
    draining = true;
    const closeIdle = setInterval(() => servers.forEach((server) => server.closeIdleConnections?.()), message.grace_ms).unref();
    diagnostics.subscribe('http.server.request.start', (event) => {
      /** @type {{response: Response}} */ (event).response.shouldKeepAlive = false;
    });
    // A response that began before the drain leaves its connection open, and that one gets the whole grace too.
    diagnostics.subscribe('http.server.response.finish', (event) => {
      if (/** @type {{response: Response}} */ (event).response.shouldKeepAlive) closeIdle.refresh();
    });
    sessions.forEach((session) => session.close()); // GOAWAY, after which streams under way finish.
  });
}

module.exports = { drainOnRequest };

// Ends keep-alive connections without losing a request: each client is told in its next response.
// A connection that stays idle goes to gpm, as closing it would race with the client's next request.
'use strict';

/** @typedef {import('node:http').ServerResponse} Response */
/** @typedef {import('node:http2').Http2Session} Session */
/** @typedef {import('./servers.cjs').Servers} Servers */

/** @param {string} path the channel's @param {Servers} servers @param {number} graceMs */
function drainHttp1(path, servers, graceMs) {
  require('./last-response.cjs').closeAfter(require('node:http').ServerResponse.prototype);
  async function endIdle() {
    for (const server of servers.all) {
      await require('./park.cjs').parkIdle(path, server);
      // The connections that are left have state in this process, such as that of TLS.
    // A connection that has become idle meanwhile waits for the next round.
      if (!require('./internals.cjs').idleConnections(server).length) server.closeIdleConnections?.();
    }
    closeIdle.refresh();
  }
  const closeIdle = setTimeout(endIdle, graceMs).unref();
  // A response whose head went out before the drain leaves its connection open, which then gets the whole grace too.
  require('node:diagnostics_channel').subscribe('http.server.response.finish', (event) => {
    if (/** @type {{response: Response}} */ (event).response.shouldKeepAlive) closeIdle.refresh();
  });
}

/**
 * @param {import('./channel.cjs').Channel} channel @param {Servers} servers
 * @returns {(graceMs: number) => void} begins the drain without gpm's asking
 */
function drainOnRequest(channel, servers) {
  /** @type {Set<Session>} */
  const sessions = new Set();
  let draining = false;

  servers.on('session', (/** @type {Session} */ session) => {
    sessions.add(session);
    session.once('close', () => sessions.delete(session));
  });

  /** @param {number} graceMs */
  function drain(graceMs) {
    if (draining) return;
    draining = true;
    drainHttp1(channel.path, servers, graceMs);
    const drainHttp2 = (/** @type {Session} */ session) => require('./goaway.cjs').goAway(session, graceMs);
    sessions.forEach(drainHttp2);
    servers.on('session', drainHttp2);
  }

  channel.on('gpm:drain', (message) => drain(message.grace_ms));
  return drain;
}

module.exports = { drainOnRequest };

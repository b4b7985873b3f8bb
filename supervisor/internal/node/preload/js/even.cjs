// Steering spreads new connections, but a keep-alive connection stays where it first
// landed. So gpm is told how many connections this process has, and says how many to end.
'use strict';

const REPORT_MS = 50;

/** @param {import('./channel.cjs').Channel} channel @param {() => boolean} listens */
function evenOut(channel, listens) {
  /** @type {WeakMap<import('node:net').Socket, boolean>} whether each connection has been reused */
  const seen = new WeakMap();
  let reused = 0;
  let toShed = 0;
  let counting = false;
  /** @type {NodeJS.Timeout | undefined} */
  let reporting;

  /** @param {number} change */
  function count(change) {
    reused += change;
    reporting ??= setTimeout(() => {
      reporting = undefined;
      if (listens()) channel.send({ type: 'gpm:kept-alive', count: reused });
    }, REPORT_MS).unref();
  }

  /** @param {unknown} event */
  function noteRequest(event) {
    const { socket, response } = /** @type {{socket: import('node:net').Socket, response: import('node:http').ServerResponse}} */ (event);
    if (!response.shouldKeepAlive) return;
    const state = seen.get(socket);
    if (!state) seen.set(socket, state === false);
    if (state === false) {
      count(1);
      socket.once('close', () => count(-1));
    } else if (state && toShed > 0) {
      toShed--;
      require('./last-response.cjs').closeAfter(response);
    }
  }

  channel.on('gpm:serve', (message) => {
    if (!message.even) return;
    if (!counting) require('node:diagnostics_channel').subscribe('http.server.request.start', noteRequest);
    counting = true;
    count(0);
  });
  channel.on('gpm:shed', (message) => (toShed = message.count ?? 0));
}

module.exports = { evenOut };

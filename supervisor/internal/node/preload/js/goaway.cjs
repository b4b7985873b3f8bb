// Ends an HTTP/2 session without refusing a stream. A request that crosses a GOAWAY is refused, and not every
// client retries. So the GOAWAY goes out while the client waits for answers, and ahead of those answers.
'use strict';

/** @typedef {import('node:http2').Http2Session} Session */
/** @typedef {import('node:http2').Http2Stream} Stream */

const LONGEST_HOLD_MS = 250;
const PAUSE_MS = 10;
const PING_BYTES = 17;
/** A GOAWAY with the last stream id 2^31-1 and NO_ERROR (RFC 9113, 6.8). */
const NOTICE = Buffer.from('000008' + '07' + '00' + '00000000' + '7fffffff' + '00000000', 'hex');

const ignore = () => {};

/** @param {number} ms @returns {Promise<void>} */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms).unref());

/** @param {Session} session @returns {Promise<unknown>} settles once the client has read all that was sent before */
const roundTrip = (session) => new Promise((resolve) => session.ping(resolve)).catch(ignore);

/**
 * Keeps new streams from the app.
 * @param {Session} session @param {() => void} arrived @returns {() => void} gives the held streams to the app
 */
function holdStreams(session, arrived) {
  /** @type {import('node:events').EventEmitter} */
  const emitter = session;
  const { emit } = emitter;
  /** @type {(() => void)[]} */
  const held = [];
  emitter.emit = (name, ...args) => {
    if (name !== 'stream') return emit.call(session, name, ...args);
    /** @type {Stream} */
    const stream = args[0];
    const keepTrailers = (/** @type {unknown[]} */ ...trailers) => held.push(() => stream.emit('trailers', ...trailers));
    stream.on('error', ignore).on('trailers', keepTrailers);
    held.push(() => {
      if (stream.closed || stream.destroyed) return; // The client has cancelled it.
      stream.off('error', ignore).off('trailers', keepTrailers);
      emit.call(session, name, ...args);
    });
    arrived();
    return true;
  };
  return () => {
    emitter.emit = emit;
    held.forEach((event) => process.nextTick(event));
  };
}

/** Waits until two pings, a pause apart, have been the only traffic. @param {Session} session */
async function quiet(session) {
  const traffic = () => session.socket.bytesRead + session.socket.bytesWritten;
  while (!session.closed && !session.destroyed) {
    const before = traffic();
    await roundTrip(session);
    await sleep(PAUSE_MS);
    await roundTrip(session);
    if (session.destroyed || traffic() - before <= 4 * PING_BYTES) return;
  }
}

/**
 * Sends the first of two GOAWAYs, after which streams that are on their way are still served. After any
 * session.goaway() nghttp2 ignores those streams, so the frame goes straight to the descriptor, which TLS rules out.
 * @param {Session} session @returns {boolean} whether it was sent
 */
function giveNotice(session) {
  if (session.closed || session.destroyed || session.encrypted) return false;
  const handle = /** @type {{_handle?: {fd: number, writeQueueSize: number}}} */ (session.socket)._handle;
  if (handle?.writeQueueSize !== 0) return false; // The frame would land inside another frame.
  try {
    if (require('node:fs').writeSync(handle.fd, NOTICE) < NOTICE.length) session.destroy();
    return true;
  } catch {
    return false;
  }
}

/** @param {Session} session @param {number} graceMs how long to wait for the client's next request */
async function goAway(session, graceMs) {
  let release = ignore;
  const nextRequest = new Promise((resolve) => (release = holdStreams(session, () => resolve(undefined))));
  await Promise.race([nextRequest, sleep(graceMs)]);
  await Promise.race([quiet(session), sleep(LONGEST_HOLD_MS)]);
  const noticed = giveNotice(session);
  release();
  if (noticed) await Promise.race([quiet(session), sleep(graceMs)]);
  session.close();
}

module.exports = { goAway };

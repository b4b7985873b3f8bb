// In a cluster worker, Node asks the primary for each UDP socket that is not exclusive. gpm is that primary.
'use strict';

const { binding } = require('./internals.cjs');
const { holder } = require('./listen.cjs');

/** @typedef {import('./channel.cjs').Channel} Channel */
/** @typedef {{address: string, port: number, addressType: string, fd: number, flags: number}} Wanted */
/** @typedef {(error: number, handle?: any) => void} Done */

const IPV6_ONLY = 1;

/** The ids of these requests never clash with those of listen(). */
let lastId = 2 ** 32;

/** @param {Wanted} wanted @param {Done} done */
function bindItself({ address, port, addressType, fd, flags }, done) {
  const handle = new (binding('udp_wrap').UDP)();
  const error = fd >= 0 ? handle.open(fd) : handle[addressType === 'udp6' ? 'bind6' : 'bind'](address, port || 0, flags);
  if (error) handle.close();
  done(error, handle);
}

/**
 * All instances have the same socket, so an instance takes datagrams only while it serves. It may always send.
 * @param {Channel} channel @param {string} socket @param {any} handle
 */
function receiveWhileServing(channel, socket, handle) {
  const { recvStart, recvStop, close, ref, unref } = handle;
  const hold = holder(channel); // A handle that does not receive would let the process exit.
  const announce = () => channel.send({ type: 'gpm:listening', socket });
  const start = () => recvStart.call(handle);
  const stop = () => recvStop.call(handle);
  hold(true);
  Object.assign(handle, {
    ref: () => (hold(true), ref.call(handle)),
    unref: () => (hold(false), unref.call(handle)),
    recvStart() {
      channel.on('attach', announce).on('gpm:serve', start).on('gpm:drain', stop);
      if (channel.serving) start();
      announce();
      return 0;
    },
    close(/** @type {() => void} */ callback) {
      channel.off('attach', announce).off('gpm:serve', start).off('gpm:drain', stop);
      hold(false);
      close.call(handle, callback);
      channel.send({ type: 'gpm:closed', socket, pid: process.pid });
    },
  });
}

/** @param {Channel} channel @param {Wanted} wanted @param {Done} done */
function shareUdp(channel, wanted, done) {
  // With reuseAddr or reusePort, each instance can bind for itself, and other programs must be able to.
  if (!(wanted.port > 0) || wanted.flags & ~IPV6_ONLY || wanted.address.includes('%')) return bindItself(wanted, done);
  const { address: host, port, flags } = wanted;
  const request = { type: 'gpm:listen', id: ++lastId, pid: process.pid, udp: true, host, port: Number(port), v6only: Boolean(flags) };
  const ask = () => channel.send(request);

  /** @param {import('./channel.cjs').Message} [message] @param {unknown} [handle] */
  function answer(message, handle) {
    if (message && message.id !== request.id) return;
    channel.off('gpm:socket', answer).off('gone', answer).off('attach', ask).hold(-1);
    if (!message?.socket) return bindItself(wanted, done);
    receiveWhileServing(channel, message.socket, handle);
    done(0, handle);
  }
  ask();
  channel.on('gpm:socket', answer).on('gone', answer).on('attach', ask).hold(1);
}

module.exports = { shareUdp };

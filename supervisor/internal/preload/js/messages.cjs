// Gives the app process.send, as if it had been forked with an IPC channel.
'use strict';

/** @param {import('./channel.cjs').Channel} channel */
function connectProcess(channel) {
  let ready = false;
  channel.on('attach', () => ready && channel.send('ready'));

  process.send = (/** @type {unknown} */ message, /** @type {unknown[]} */ ...rest) => {
    if (message === undefined) throw new TypeError('The "message" argument must be specified');
    const sent = /** @type {((error: Error | null) => void) | undefined} */ (rest.find((argument) => typeof argument === 'function'));
    const accepted = channel.send(message, sent && ((error) => sent(error ?? null)));
    ready ||= message === 'ready';
    return accepted;
  };
}

module.exports = { connectProcess };

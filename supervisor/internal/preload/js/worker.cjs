// In cluster mode an app that would fork its own workers must see itself as one.
'use strict';

const { EventEmitter } = require('node:events');

/** Node's own modules must still see a primary, or they would ask one for their sockets. @param {() => unknown} getter */
function askedByNode(getter) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.stackTraceLimit = 1;
    Error.prepareStackTrace = (_, [caller]) => caller?.getFileName();
    /** @type {{stack?: unknown}} */
    const trace = {};
    Error.captureStackTrace(trace, getter);
    return trace.stack === 'node:net' || trace.stack === 'node:dgram';
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

function poseAsWorker() {
  const cluster = require('node:cluster');
  for (const [name, truth] of Object.entries({ isPrimary: true, isMaster: true, isWorker: false })) {
    /** @returns {boolean} */
    const get = () => (askedByNode(get) ? truth : !truth);
    Object.defineProperty(cluster, name, { get, set() {}, enumerable: true, configurable: true });
  }
  const worker = Object.assign(new EventEmitter(), {
    id: Number(process.env.GPM_INSTANCE) + 1,
    process,
    send: process.send,
    isConnected: () => true,
    isDead: () => false,
    disconnect: () => process.exit(),
    kill: () => process.exit(),
  });
  // A listener on the process asks gpm for messages, so there is one only when the worker has its own.
  const relay = (/** @type {unknown} */ message) => worker.emit('message', message);
  worker.on('newListener', (name) => name === 'message' && worker.listenerCount(name) === 0 && process.on('message', relay));
  worker.on('removeListener', (name) => name === 'message' && worker.listenerCount(name) === 0 && process.off('message', relay));
  Object.assign(cluster, { worker });
}

module.exports = { poseAsWorker };

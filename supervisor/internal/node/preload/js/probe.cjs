// A program that tests its port by connecting to it would reach its siblings.
// Until the program listens, gpm says whether to refuse each such connection.
'use strict';

const { binding, errno } = require('./internals.cjs');

const THIS_MACHINE = /^(127\.|0\.0\.0\.0$|::1?$|::ffff:127\.)/;

/** @param {(question: object) => import('./channel.cjs').Message | undefined} ask @param {string} ownPath the channel's socket */
function hideOwnPorts(ask, ownPath) {
  let asking = true;

  /** @param {any} prototype @param {string} method @param {(...args: any[]) => object | false} targetOf */
  function intercept(prototype, method, targetOf) {
    const connect = prototype[method];
    prototype[method] = function (/** @type {unknown} */ request, /** @type {unknown[]} */ ...args) {
      const target = asking && targetOf(...args);
      const answer = target ? ask({ type: 'gpm:probe', ...target }) : undefined;
      if (target) asking = answer !== undefined && !answer.last;
      return answer?.error ? errno(answer.error) : connect.call(this, request, ...args);
    };
  }

  const local = (/** @type {string} */ host, /** @type {number} */ port) => THIS_MACHINE.test(host) && { host, port };
  const { TCP } = binding('tcp_wrap');
  intercept(TCP.prototype, 'connect', local);
  intercept(TCP.prototype, 'connect6', local);
  intercept(binding('pipe_wrap').Pipe.prototype, 'connect', (path) => path !== ownPath && { path: require('node:path').resolve(path) });
}

module.exports = { hideOwnPorts };

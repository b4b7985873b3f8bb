// Makes an HTTP/1 response the last on its connection. shouldKeepAlive alone loses to a Connection
// header of the app's, and middleware keeps its own writeHead, so this edits the head that Node has built.
'use strict';

/** @typedef {import('node:http').ServerResponse} Response */
/** @typedef {Response & {_header: string, _last: boolean, _storeHeader(...args: unknown[]): void}} Internals */

/** @param {string} head a status line and fields, with the empty line that ends them */
function withConnectionClose(head) {
  const options = new Set(['close']);
  const others = head.replace(/\r\n(connection|keep-alive):(.*)/gi, (_, name, value) => {
    if (name.toLowerCase() !== 'connection') return '';
    for (const option of value.toLowerCase().match(/[^\s,]+/g) ?? []) options.add(option);
    return '';
  });
  options.delete('keep-alive');
  return `${others.slice(0, -2)}Connection: ${[...options].join(', ')}\r\n\r\n`;
}

/**
 * @param {Response} target a response, or the prototype of all responses. A head that is built already stays as it is.
 * @param {() => boolean} wanted is asked once the status is known
 */
function closeAfter(target, wanted = () => true) {
  const internals = /** @type {Internals} */ (target);
  const storeHeader = internals._storeHeader;
  internals._storeHeader = function _storeHeader(...args) {
    storeHeader.apply(this, args);
    const leavesHttp = this.statusCode === 101 || this.req?.method === 'CONNECT';
    if (!wanted() || leavesHttp) return;
    this._header = withConnectionClose(this._header);
    this._last = true;
    this.shouldKeepAlive = false;
  };
}

module.exports = { closeAfter };

// A server to look into. It answers with its pid, after it has done what the path names.
const fs = require('node:fs');

const nap = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

function simmer() {
  for (const began = Date.now(); Date.now() - began < 3;);
}

const deeds = {
  '/heat': () => setInterval(simmer, 20),
  '/block': function stuck() {
    console.log('blocking');
    while (!fs.existsSync('go')) nap(20);
  },
  '/regex': function runaway() {
    /^(a+)+$/.test(`${'a'.repeat(50)}b`);
  },
  '/healthz': () => fs.appendFileSync(`checks-${process.pid}`, '.'),
};

// V8 would count the time of a function that it has compiled or inlined as its caller's.
require('node:v8').setFlagsFromString('--no-opt --no-maglev --no-sparkplug');

globalThis.kept = ['a secret', 'in the heap'].join(' ');
require('node:http').createServer((request, response) => {
  deeds[request.url]?.();
  response.end(String(process.pid));
}).listen(process.argv[2]);

// Crashes on request. The stack of /deep is longer than the lines that gpm keeps in memory.
Error.stackTraceLimit = 40;
const dive = (depth, order) => {
  if (depth === 0) throw new RangeError(`no order ${order}`);
  dive(depth - 1, order);
};
require('node:http').createServer((request, response) => {
  if (request.url.startsWith('/deep')) dive(50, request.url.slice(6) || 1);
  if (request.url === '/heap') for (const all = []; ;) all.push({ at: Math.random() });
  response.end('ok');
}).listen(process.env.PORT);

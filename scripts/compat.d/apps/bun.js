/* global Bun */
Bun.serve({ hostname: '127.0.0.1', fetch: () => new Response('__RELEASE__') });

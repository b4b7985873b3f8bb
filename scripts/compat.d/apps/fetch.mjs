export default { fetch: () => new Response('__RELEASE__') };

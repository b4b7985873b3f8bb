const app = require('fastify')();

app.all('/', async () => '__RELEASE__');
app.listen({ port: Number(process.env.PORT) }); // On each address of localhost, with a server for each.

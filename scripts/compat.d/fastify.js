const app = require('fastify')();

app.all('/', async () => 'ok');
app.listen({ port: Number(process.env.PORT) }); // On each address of localhost, with a server for each.

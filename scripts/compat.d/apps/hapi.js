const server = require('@hapi/hapi').server({ host: '127.0.0.1', port: process.env.PORT });

server.route({ method: '*', path: '/', handler: () => '__RELEASE__' });
server.start();
process.on('SIGINT', () => server.stop().then(() => process.exit()));

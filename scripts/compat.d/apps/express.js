const app = require('express')();

app.all('/', (request, response) => response.send('__RELEASE__'));
app.listen(process.env.PORT, '127.0.0.1');

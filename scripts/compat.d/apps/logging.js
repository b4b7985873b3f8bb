const log4js = require('log4js');

log4js.configure({
  pm2: true,
  appenders: { file: { type: 'file', filename: 'all.log' } },
  categories: { default: { appenders: ['file'], level: 'info' } },
});
log4js.getLogger().info(`instance ${process.env.NODE_APP_INSTANCE} is up`);
setInterval(() => {}, 1000);

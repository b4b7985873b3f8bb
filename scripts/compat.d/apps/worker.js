require('@pm2/io').metric({ name: 'Open carts', value: () => 7 });
process.on('SIGUSR2', () => {
  throw new Error('no cart');
});
setInterval(() => {}, 1000);

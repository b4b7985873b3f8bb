from_npm log4js@6.9.1 @pm2/io@6.1.0
files logging.js
with_addon
quietly gpm start logging.js -i 3
all_once() { [ "$(grep -o 'instance . is up' all.log | sort | xargs)" = 'instance 0 is up instance 1 is up instance 2 is up' ]; }
eventually 'instance 0 writes the lines of all three, each once' all_once

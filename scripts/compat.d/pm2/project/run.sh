exec node app.js from-sh "$@"

require 'webrick'

server = WEBrick::HTTPServer.new(BindAddress: '127.0.0.1', Port: ENV.fetch('PORT').to_i, AccessLog: [])
server.mount_proc('/') { |_request, response| response.body = '__RELEASE__' }
trap('INT') { server.shutdown }
server.start

body = '__RELEASE__'
run ->(_env) { [200, { 'Content-Type' => 'text/plain', 'Content-Length' => body.size.to_s }, [body]] }

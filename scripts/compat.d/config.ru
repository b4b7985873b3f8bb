run ->(_env) { [200, { 'content-length' => '2' }, ['ok']] }

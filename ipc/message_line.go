package ipc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// ConfigLine returns the message that carries a config.
func ConfigLine(config Config) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(config.Data); err != nil {
		return nil, err
	}
	return MessageLine(fmt.Appendf(nil, `{"type":"config","version":%d,"data":%s}`, config.Version, &data))
}

// MessageLine returns a value as one line, unless it is not JSON, or too long.
func MessageLine(value []byte) ([]byte, error) {
	var line bytes.Buffer
	err := json.Compact(&line, value)
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	if line.Len() > MaxMessage {
		return nil, ErrTooLong
	}
	if err := CheckJSON(value); err != nil {
		return nil, err
	}
	return append(line.Bytes(), '\n'), nil
}

// ErrTooLong refuses a message that is over MaxMessage.
var ErrTooLong = errors.New("it is over 1 MiB, the limit for a message; keep large data in a file, and pass its path")

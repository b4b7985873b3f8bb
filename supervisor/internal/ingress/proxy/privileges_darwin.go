package proxy

import "errors"

// giveUpRoot is never called, as apps have no other user on macOS.
func giveUpRoot(string, string) (string, error) { return "", errors.ErrUnsupported }

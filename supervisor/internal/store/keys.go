// Package store defines how an app's state is stored, in the keeper and on disk. It reads and writes both.
package store

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strconv"
	"strings"
)

// Key names an app's record in the keeper. It is short, and safe in a path.
type Key string

// The key of each other entry of an app is the app's Key, then one of these kinds, then a name.
const (
	processKeys  = "/process/"
	portKeys     = "/port/"
	hookKeys     = "/errand/"
	revisionKeys = "/revision/"
)

// KeyOf returns the key of the app with this name.
func KeyOf(name string) Key {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return Key(strconv.FormatUint(hash.Sum64(), 36))
}

// OwnerOf returns the key of the app that an entry belongs to.
func OwnerOf(entry string) Key {
	key, _, _ := strings.Cut(entry, "/")
	return Key(key)
}

// Process returns the key of the entry of an instance or a proxy.
func (k Key) Process(serial int) string { return string(k) + processKeys + strconv.Itoa(serial) }

// Ports returns the prefix of the keys of the app's sockets.
func (k Key) Ports() string { return string(k) + portKeys }

// NewHook returns a new key for one run of a hook.
func (k Key) NewHook() string { return fmt.Sprintf("%s%s%016x", k, hookKeys, rand.Uint64()) }

func (k Key) revision(number int) string { return string(k) + revisionKeys + strconv.Itoa(number) }

func (k Key) has(kind, entry string) bool { return strings.HasPrefix(entry, string(k)+kind) }

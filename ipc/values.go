package ipc

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Mode is an app's exec_mode.
type Mode string

// The values of exec_mode.
const (
	Fork    Mode = "fork"
	Cluster Mode = "cluster"
	// Auto means Cluster for a Node app with several instances, and otherwise Fork. A revision never has Auto.
	Auto Mode = "auto"
)

// Balance is the way in which an app's clients are spread over its instances.
type Balance string

// The values of balance.
const (
	Adaptive Balance = "adaptive"
	Sticky   Balance = "sticky"
)

// Optional is a text, or false for none.
type Optional string

func parseOptional(text string) Optional {
	if strings.EqualFold(text, "false") {
		return ""
	}
	return Optional(text)
}

// Count is a number of instances. Zero and below count back from the number of CPUs.
type Count int

// Parallel is how many instances a reload replaces at a time. Zero is a quarter of them.
type Parallel int

// AllAtOnce starts all new instances, and then switches to them together.
const AllAtOnce Parallel = -1

// MarshalJSON writes AllAtOnce as "all".
func (p Parallel) MarshalJSON() ([]byte, error) {
	if p == AllAtOnce {
		return json.Marshal("all")
	}
	return json.Marshal(int(p))
}

// Signal is a signal that is written by its name.
type Signal syscall.Signal

func (s Signal) String() string {
	if name := unix.SignalName(syscall.Signal(s)); name != "" {
		return name
	}
	return strconv.Itoa(int(s))
}

// MarshalText writes the signal's name.
func (s Signal) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads what ParseSignal does.
func (s *Signal) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSignal(string(text))
	return err
}

// ParseSignal reads a signal's number, or its name in any case, with or without SIG.
func ParseSignal(text string) (Signal, error) {
	if number, err := strconv.Atoi(text); err == nil && number > 0 && number <= 64 {
		return Signal(number), nil
	}
	if signal := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG")); signal != 0 {
		return Signal(signal), nil
	}
	return 0, fmt.Errorf("%q is not a signal; use a name such as SIGTERM", text)
}

// scalar returns a string, number or boolean as text.
func scalar(value any) (string, error) {
	v := reflect.ValueOf(value)
	switch {
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'f', -1, 64), nil
	case v.Kind() == reflect.String && strings.ContainsRune(v.String(), 0):
		return "", errors.New("it contains a NUL character; remove it")
	case v.Kind() == reflect.String:
		return v.String(), nil
	case v.Kind() == reflect.Bool || v.CanInt():
		return fmt.Sprint(value), nil
	}
	return "", errors.New("it must be a single text, number or boolean")
}

func parseBool(word string) (bool, error) {
	truth, err := strconv.ParseBool(word)
	if err != nil {
		return false, fmt.Errorf("%q is neither true nor false", word)
	}
	return truth, nil
}

func parseWhole(word string) (int, error) {
	number, err := strconv.ParseUint(word, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number from 0 up", word)
	}
	return int(number), nil
}

func parseCount(word string) (*Count, error) {
	if word == "max" {
		return new(Count), nil
	}
	number, err := strconv.Atoi(word)
	if err != nil || number > MaxInstances || number < -MaxInstances {
		return nil, fmt.Errorf("%q is not a number of instances; "+
			"use max, a range such as 2..8, or a whole number up to %d",
			word, MaxInstances)
	}
	return new(Count(number)), nil
}

func parseParallel(word string) (Parallel, error) {
	if word == "all" {
		return AllAtOnce, nil
	}
	number, err := parseWhole(word)
	if err != nil {
		return 0, fmt.Errorf("%q is neither all nor a whole number", word)
	}
	return Parallel(number), nil
}

func parseMode(word string) (Mode, error) {
	mode := Mode(strings.TrimSuffix(word, "_mode"))
	if mode != Fork && mode != Cluster && mode != Auto {
		return "", fmt.Errorf("%q is neither cluster nor fork", word)
	}
	return mode, nil
}

func parseBalance(word string) (Balance, error) {
	if balance := Balance(word); balance == Adaptive || balance == Sticky {
		return balance, nil
	}
	return "", fmt.Errorf("%q is neither adaptive nor sticky", word)
}

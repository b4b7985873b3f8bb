package ipc

import (
	"bytes"
	"encoding/json"
	"reflect"
	"time"
)

// StoredSpec is a Spec as gpm itself has written it, perhaps in another release.
// Unlike a user's input, it is held to no rule, and no key makes it fail.
type StoredSpec struct {
	Spec Spec
	// Unknown has the keys that this binary lacks, and those whose value has a form that it lacks.
	// Such a key has its default in Spec.
	Unknown Values
}

// UnmarshalJSON gives absent keys their defaults.
func (s *StoredSpec) UnmarshalJSON(data []byte) error {
	var values Values
	if err := json.Unmarshal(data, &values); err != nil {
		return err
	}
	s.Spec, s.Unknown = DefaultSpec(), nil
	for name, value := range values {
		if key := findKey(name); key != nil && key.Name == name && key.restore(&s.Spec, value) == nil {
			delete(values, name)
		}
	}
	if len(values) > 0 {
		s.Unknown = values
	}
	return nil
}

// MarshalJSON writes the unknown keys too, but for one that a user has since set to something else.
func (s StoredSpec) MarshalJSON() ([]byte, error) {
	if len(s.Unknown) == 0 {
		return json.Marshal(s.Spec)
	}
	values, defaults := valuesOf(s.Spec), valuesOf(DefaultSpec())
	for name, value := range s.Unknown {
		if bytes.Equal(values[name], defaults[name]) {
			values[name] = value
		}
	}
	return json.Marshal(values)
}

func valuesOf(spec Spec) (values Values) {
	data, _ := json.Marshal(spec) // It came as JSON.
	_ = json.Unmarshal(data, &values)
	return values
}

// restore sets the key from its own encoding. After an error the spec is as it was.
func (k *Key) restore(spec *Spec, data json.RawMessage) error {
	field := reflect.ValueOf(spec).Elem().Field(k.field)
	decoded := reflect.New(field.Type())
	if err := decodeStored(data, decoded.Interface()); err != nil {
		return err
	}
	field.Set(decoded.Elem())
	return nil
}

// decodeStored has a case for each type that package json would hold to a limit, or could not read back.
func decodeStored(data json.RawMessage, target any) error {
	switch target := target.(type) {
	case *Duration:
		var text string
		if err := json.Unmarshal(data, &text); err != nil {
			return err
		}
		span, err := time.ParseDuration(text)
		*target = Duration(span)
		return err
	case **Duration:
		*target = new(Duration)
		return decodeStored(data, *target)
	case *Interval:
		return decodeStored(data, &target.Duration)
	case *Parallel:
		if string(data) == `"all"` {
			*target = AllAtOnce
			return nil
		}
	case *Filter:
		if json.Unmarshal(data, &target.Name) == nil {
			return nil
		}
		return json.Unmarshal(data, &target.Parts)
	}
	return json.Unmarshal(data, target)
}

// reportedSpec is one in a daemon's answer. The daemon may be of a later version, or have stored it under other rules.
type reportedSpec Spec

func (s *reportedSpec) UnmarshalJSON(data []byte) error {
	var stored StoredSpec
	err := stored.UnmarshalJSON(data)
	*s = reportedSpec(stored.Spec)
	return err
}

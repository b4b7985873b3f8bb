package ipc

import (
	"bytes"
	"encoding/json"
	"reflect"
	"time"
)

// StoredSpec is a Spec that gpm has stored, perhaps in another release.
// Unlike a user's input, it is not validated, and an unknown key is not an error.
type StoredSpec struct {
	Spec Spec
	// Unknown holds the keys that this binary does not know, and those whose value it cannot read.
	// Such a key has its default in Spec.
	Unknown Values
}

// UnmarshalJSON gives absent keys their defaults.
func (s *StoredSpec) UnmarshalJSON(data []byte) error {
	var values Values
	if err := json.Unmarshal(data, &values); err != nil {
		return err
	}
	s.Spec = DefaultSpec()
	s.Unknown = nil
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

// MarshalJSON writes the unknown keys back, except for a key that the user has since set to another value.
func (s StoredSpec) MarshalJSON() ([]byte, error) {
	if len(s.Unknown) == 0 {
		return json.Marshal(s.Spec)
	}
	values := valuesOf(s.Spec)
	defaults := valuesOf(DefaultSpec())
	for name, value := range s.Unknown {
		if bytes.Equal(values[name], defaults[name]) {
			values[name] = value
		}
	}
	return json.Marshal(values)
}

func valuesOf(spec Spec) (values Values) {
	data, _ := json.Marshal(spec) // A Spec always encodes.
	_ = json.Unmarshal(data, &values)
	return values
}

// restore sets the key from its stored JSON. After an error, the spec is unchanged.
func (k *Key) restore(spec *Spec, data json.RawMessage) error {
	field := reflect.ValueOf(spec).Elem().Field(k.field)
	decoded := reflect.New(field.Type())
	if err := decodeStored(data, decoded.Interface()); err != nil {
		return err
	}
	field.Set(decoded.Elem())
	return nil
}

// decodeStored decodes a stored value.
// It has a case for each type whose usual decoding would apply an input limit, or cannot read what the type writes.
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

// reportedSpec is a Spec in the daemon's answer.
// It is decoded as a StoredSpec, as the daemon may be of another version.
type reportedSpec Spec

func (s *reportedSpec) UnmarshalJSON(data []byte) error {
	var stored StoredSpec
	err := stored.UnmarshalJSON(data)
	*s = reportedSpec(stored.Spec)
	return err
}

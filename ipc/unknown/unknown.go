// Package unknown keeps the keys of stored JSON that a Go type has no field for, such as those of a later release.
//
// It is not a supported API.
package unknown

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strconv"
)

// Keys holds the unknown keys of one JSON value, at every depth. It never changes. A nil Keys has none.
type Keys struct {
	own    object
	nested map[string]*Keys // by the name of an object's member, or the identity of a list's item
}

type object = map[string]json.RawMessage

// Decode is json.Unmarshal for one whole value, and also returns the keys that the decoding has dropped.
func Decode(data []byte, into any) (*Keys, error) {
	// Stored data rarely has an unknown key. A strict decoding rules one out much faster than Find does.
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if strict.Decode(into) == nil {
		return nil, nil
	}
	if err := json.Unmarshal(data, into); err != nil {
		return nil, err
	}
	return Find(data, into), nil
}

// Find returns the keys in data that decoding into a value of that type would drop.
// It does not look inside a type that decodes itself.
func Find(data []byte, like any) *Keys { return find(data, reflect.TypeOf(like)) }

func find(data []byte, t reflect.Type) *Keys {
	t = container(t)
	if t == nil {
		return nil
	}
	found := &Keys{own: object{}, nested: map[string]*Keys{}}
	for name, part := range partsOf(data, t) {
		if partType := typeOfPart(t, name); partType == nil {
			found.own[name] = part
		} else if nested := find(part, partType); nested != nil {
			found.nested[name] = nested
		}
	}
	if len(found.own)+len(found.nested) == 0 {
		return nil
	}
	return found
}

// AddTo puts the keys back into data, which is the encoding of a value of that type.
// It leaves out the keys that the type knows, and those of an object that has gone.
func (k *Keys) AddTo(data []byte, like any) []byte { return k.addTo(data, reflect.TypeOf(like)) }

func (k *Keys) addTo(data []byte, t reflect.Type) []byte {
	if k == nil {
		return data
	}
	t = container(t)
	if t == nil {
		return data
	}
	if t.Kind() == reflect.Slice {
		return k.addToList(data, t.Elem())
	}
	var members object
	if err := json.Unmarshal(data, &members); err != nil || members == nil {
		return data
	}
	for name, nested := range k.nested {
		if member, exists := members[name]; exists {
			members[name] = nested.addTo(member, typeOfPart(t, name))
		}
	}
	for name, value := range k.own {
		if typeOfPart(t, name) == nil {
			members[name] = value
		}
	}
	return encode(members)
}

func (k *Keys) addToList(data []byte, itemType reflect.Type) []byte {
	var items []json.RawMessage
	if err := json.Unmarshal(data, &items); err != nil {
		return data
	}
	for position, item := range items {
		items[position] = k.nested[identity(item, position)].addTo(item, itemType)
	}
	return encode(items)
}

// partsOf returns an object's members by name, or a list's items by identity. Data of another shape has no parts.
func partsOf(data []byte, t reflect.Type) object {
	parts := object{}
	if t.Kind() != reflect.Slice {
		_ = json.Unmarshal(data, &parts)
		return parts
	}
	var items []json.RawMessage
	_ = json.Unmarshal(data, &items)
	for position, item := range items {
		parts[identity(item, position)] = item
	}
	return parts
}

// identifiers are the members that tell an item from the others in a list whose items move:
// a process's serial, an event's time, and the time of the first crash in a group.
var identifiers = []string{"Serial", "time", "first"}

// identity is the item's identifier, or its position if it has none.
func identity(item []byte, position int) string {
	var members object
	_ = json.Unmarshal(item, &members) // An item that is no object has no identifier.
	for _, name := range identifiers {
		if value, exists := members[name]; exists {
			return name + "=" + string(value)
		}
	}
	return strconv.Itoa(position)
}

func encode(parts any) []byte {
	data, _ := json.Marshal(parts) // Each part has been decoded from JSON.
	return data
}

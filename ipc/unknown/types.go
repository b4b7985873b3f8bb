package unknown

import (
	"cmp"
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"sync"
)

// container follows pointers to a struct, or to a map or slice that holds structs.
// It returns nil for any other type, in which no key can be unknown.
func container(t reflect.Type) reflect.Type {
	if t == nil || decodesItself(t) {
		return nil
	}
	switch t.Kind() {
	case reflect.Struct:
		return t
	case reflect.Pointer:
		return container(t.Elem())
	case reflect.Map, reflect.Slice:
		if container(t.Elem()) != nil {
			return t
		}
	}
	return nil
}

func decodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) ||
		pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// typeOfPart returns the type of a container's member or item, or nil if a struct has no such field.
func typeOfPart(t reflect.Type, name string) reflect.Type {
	if t.Kind() != reflect.Struct {
		return t.Elem()
	}
	return fieldsOf(t)[strings.ToLower(name)]
}

// fields has the types of a struct's fields by JSON name. The names are in lower case, as package json ignores case.
type fields = map[string]reflect.Type

var fieldsByStruct sync.Map

func fieldsOf(t reflect.Type) fields {
	cached, _ := fieldsByStruct.Load(t)
	if known, isCached := cached.(fields); isCached {
		return known
	}
	all := fields{}
	own := fields{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		inner := field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if field.Anonymous && name == "" && inner.Kind() == reflect.Struct {
			maps.Copy(all, fieldsOf(inner))
		} else if field.IsExported() && name != "-" {
			own[strings.ToLower(cmp.Or(name, field.Name))] = field.Type
		}
	}
	maps.Copy(all, own) // A struct's own fields hide those that it embeds.
	fieldsByStruct.Store(t, all)
	return all
}

// Package apidiff finds what a module's exported Go names have lost since an earlier version. Only tests use it.
//
// Additions pass. So does a type that has moved to another package and left an alias behind.
package apidiff

import (
	"fmt"
	"go/constant"
	"go/types"
	"reflect"
	"slices"
	"strings"
)

// Losses describes each exported name, field, method, type or JSON name that has gone or changed.
func Losses(old, now API) []string {
	c := comparison{old: old, now: now, seen: map[*types.Named]bool{}}
	for path, pkg := range old {
		if pkg == nil {
			continue
		}
		for _, name := range pkg.Scope().Names() {
			if was := pkg.Scope().Lookup(name); was.Exported() {
				c.object(path+"."+name, was, now.find(was))
			}
		}
	}
	slices.Sort(c.losses)
	return slices.Compact(c.losses)
}

type comparison struct {
	old, now API
	seen     map[*types.Named]bool // those without a public name, which may refer to themselves
	losses   []string
}

func (c *comparison) lose(format string, args ...any) {
	c.losses = append(c.losses, fmt.Sprintf(format, args...))
}

func (c *comparison) object(name string, was, is types.Object) {
	_, isType := was.(*types.TypeName)
	switch {
	case is == nil:
		c.lose("%s has gone", name)
	case reflect.TypeOf(was) != reflect.TypeOf(is), !isType && !c.same(was.Type(), is.Type()):
		c.lose("%s has changed from `%s` to `%s`", name, was, is)
	case isType:
		c.members(name, was.Type(), is.Type())
	case text(was) != text(is):
		c.lose("%s has changed from %s to %s", name, text(was), text(is))
	}
}

// text is the value of a string constant, which is a word on the wire. A number is a limit or a version, and may move.
func text(object types.Object) string {
	if c, isConstant := object.(*types.Const); isConstant && c.Val().Kind() == constant.String {
		return c.Val().ExactString()
	}
	return ""
}

// members compares what two types are made of, whatever their names.
func (c *comparison) members(name string, was, is types.Type) {
	for _, receivers := range [][2]types.Type{{was, is}, {types.NewPointer(was), types.NewPointer(is)}} {
		methods := types.NewMethodSet(receivers[1])
		for method := range types.NewMethodSet(receivers[0]).Methods() {
			if !method.Obj().Exported() {
				continue
			}
			var counterpart types.Object
			if found := methods.Lookup(nil, method.Obj().Name()); found != nil {
				counterpart = found.Obj()
			}
			c.object(name+"."+method.Obj().Name(), method.Obj(), counterpart)
		}
	}
	if fields, isStruct := was.Underlying().(*types.Struct); isStruct {
		c.fields(name, fields, is)
	} else if !c.same(was.Underlying(), is.Underlying()) {
		c.lose("%s has changed from `%s` to `%s`", name, was.Underlying(), is.Underlying())
	}
}

func (c *comparison) fields(name string, was *types.Struct, is types.Type) {
	for i := range was.NumFields() {
		field := was.Field(i)
		inner, isStruct := field.Type().Underlying().(*types.Struct)
		if isStruct && field.Embedded() && !field.Exported() {
			c.fields(name, inner, is)
		} else if field.Exported() {
			counterpart, path, _ := types.LookupFieldOrMethod(is, true, nil, field.Name())
			c.object(name+"."+field.Name(), field, counterpart)
			if _, isField := counterpart.(*types.Var); isField {
				c.tags(name+"."+field.Name(), reflect.StructTag(was.Tag(i)), tagAt(is, path))
			}
		}
	}
}

func tagAt(holder types.Type, path []int) (tag reflect.StructTag) {
	for _, i := range path {
		if pointer, isPointer := holder.Underlying().(*types.Pointer); isPointer {
			holder = pointer.Elem()
		}
		if fields, isStruct := holder.Underlying().(*types.Struct); isStruct {
			holder, tag = fields.Field(i).Type(), reflect.StructTag(fields.Tag(i))
		}
	}
	return tag
}

// tags wants a field to keep its JSON name, and to be left out only if it was before.
func (c *comparison) tags(name string, was, is reflect.StructTag) {
	spell := func(tag reflect.StructTag) (string, bool) {
		spelling, options, _ := strings.Cut(tag.Get("json"), ",")
		if spelling == "" {
			spelling = name[strings.LastIndex(name, ".")+1:]
		}
		return spelling, strings.Contains(options, "omit")
	}
	before, wasOptional := spell(was)
	if after, isOptional := spell(is); before != "-" && (after != before || isOptional && !wasOptional) {
		c.lose("%s has changed in JSON from %q to %q", name, was.Get("json"), is.Get("json"))
	}
}

package apidiff

import (
	"go/types"
	"iter"
	"slices"
)

// same is types.Identical across two versions.
func (c *comparison) same(was, is types.Type) bool {
	switch was := types.Unalias(was).(type) {
	case *types.Named:
		return both(was, is, c.sameNamed)
	case *types.Pointer:
		return both(was, is, func(a, b *types.Pointer) bool { return c.same(a.Elem(), b.Elem()) })
	case *types.Slice:
		return both(was, is, func(a, b *types.Slice) bool { return c.same(a.Elem(), b.Elem()) })
	case *types.Array:
		return both(was, is, func(a, b *types.Array) bool { return a.Len() == b.Len() && c.same(a.Elem(), b.Elem()) })
	case *types.Chan:
		return both(was, is, func(a, b *types.Chan) bool { return a.Dir() == b.Dir() && c.same(a.Elem(), b.Elem()) })
	case *types.Map:
		return both(was, is, func(a, b *types.Map) bool {
			return c.same(a.Key(), b.Key()) && c.same(a.Elem(), b.Elem())
		})
	case *types.Signature:
		return both(was, is, c.sameSignature)
	case *types.Tuple:
		return both(was, is, func(a, b *types.Tuple) bool { return pairwise(c, a.Variables(), b.Variables()) })
	case *types.Struct:
		return both(was, is, func(a, b *types.Struct) bool { return pairwise(c, a.Fields(), b.Fields()) })
	case *types.Interface: // A method more would break those who implement it.
		return both(was, is, func(a, b *types.Interface) bool { return pairwise(c, a.Methods(), b.Methods()) })
	case *types.TypeParam:
		return both(was, is, func(a, b *types.TypeParam) bool { return a.Index() == b.Index() })
	}
	return types.Identical(was, is)
}

func both[T types.Type](was T, is types.Type, same func(was, is T) bool) bool {
	counterpart, isAlike := types.Unalias(is).(T)
	return isAlike && same(was, counterpart)
}

func pairwise[T types.Object](c *comparison, was, is iter.Seq[T]) bool {
	return slices.EqualFunc(slices.Collect(was), slices.Collect(is), func(a, b T) bool {
		return c.same(a.Type(), b.Type())
	})
}

func (c *comparison) sameSignature(was, is *types.Signature) bool {
	return was.Variadic() == is.Variadic() && c.same(was.Params(), is.Params()) && c.same(was.Results(), is.Results())
}

// sameNamed knows a public type by its public name, a dependency's by its path, and any other by its members.
func (c *comparison) sameNamed(was, is *types.Named) bool {
	if !slices.EqualFunc(slices.Collect(was.TypeArgs().Types()), slices.Collect(is.TypeArgs().Types()), c.same) {
		return false
	}
	was, is = was.Origin(), is.Origin()
	if c.old.find(was.Obj()) != nil {
		public := c.now.find(was.Obj())
		return public == nil || types.Identical(public.Type(), is) // Its absence is a loss of its own.
	}
	if !c.old.owns(was.Obj().Pkg()) {
		return was.String() == is.String()
	}
	if !c.seen[was] {
		c.seen[was] = true
		c.members(was.String(), was, is)
	}
	return true
}
